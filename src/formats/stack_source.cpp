#include "formats/stack_source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/cell_selection.hpp"
#include "formats/readers.hpp"
#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/nesting.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

constexpr std::string_view lock_suffix = ".lock.json";

Error no_such_stack(const std::string& argument) {
  const fs::path folder = fs::path(argument).parent_path();
  Strings candidates = shipped_stack_names();
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, unreadable)) {
    if (entry.path().extension() == ".toml") {
      candidates.push_back(folder / entry.path().filename());
    }
  }
  return {Exit::bad_input,
          fmt::format("'{}' is neither a stack file nor a shipped stack", argument),
          suggest(fs::exists(argument + ".toml") ? argument + ".toml" : argument, candidates,
                  "start one with `stackpin init`, or see `stackpin list`")};
}

std::optional<std::string_view> shipped_file(const std::string& name) {
  const auto file = embedded_files().find("stacks/" + name);
  return file != embedded_files().end() ? std::optional(file->second) : std::nullopt;
}

bool is_file(const fs::path& path) {
  return fs::exists(path) && !fs::is_directory(path);
}

/// The stack and the cell of FILE#CELL.
std::pair<std::string, std::string> split_off_cell(const std::string& argument) {
  const std::size_t mark = is_file(argument) ? std::string::npos : argument.rfind('#');
  return {argument.substr(0, mark), mark != std::string::npos ? argument.substr(mark + 1) : ""};
}

StackSource the_only(std::vector<StackSource> cells, const std::string& argument) {
  if (cells.size() > 1) {
    throw Error(
        Exit::bad_input, fmt::format("{} has {} cells, and this takes one", argument, cells.size()),
        fmt::format("name it, as in '{}'; `stackpin matrix` lists them", cells[0].argument));
  }
  return std::move(cells.at(0));
}

/// `cell` is what followed the #, if anything.
std::vector<StackSource> narrow(std::vector<StackSource> cells, const std::string& name,
                                const std::string& cell) {
  if (cell.empty()) {
    return cells;
  }
  if (cells[0].cell.name.empty()) {
    throw Error(Exit::bad_input, name + " has no [matrix]", "leave out #" + cell);
  }
  return select_cells(std::move(cells), {split_words(cell, ",")});
}

class Opener {
 public:
  std::vector<StackSource> open(const std::string& name, const std::string& cell, bool is_shipped) {
    return narrow(is_shipped ? open_shipped(name) : open_file(name), name, cell);
  }

  std::vector<StackSource> open_text(const std::string& path, std::string_view text) {
    return parse({.argument = path, .lock_path = lock_path_of(path)}, text, path);
  }

 private:
  struct ParentFile {
    std::vector<StackSource> cells;
    std::map<std::string, std::size_t> positions;
  };

  std::vector<StackSource> open_shipped(const std::string& name) {
    const std::string file = name + ".toml";
    const auto text = shipped_file(file);
    if (!text) {
      throw no_such_stack(name);
    }
    // A lock of that name in the current folder is the user's, which a parent's pins must not be.
    const fs::path lock_path = m_children.empty() ? lock_path_of(file) : "";
    return parse({.argument = name,
                  .text = std::string(*text),
                  .lock_path = lock_path,
                  .shipped_lock = shipped_file(lock_path_of(file))},
                 *text, file);
  }

  std::vector<StackSource> open_file(const std::string& path) {
    if (path.ends_with(lock_suffix)) {
      throw Error(
          Exit::bad_input, path + " is a lock, not a stack file",
          fmt::format("did you mean '{}.toml'?", path.substr(0, path.size() - lock_suffix.size())));
    }
    if (!is_file(path)) {
      throw no_such_stack(path);
    }
    if (is_project_file(path) && format_of(path).kind != ProjectFormat::Kind::pyproject) {
      refuse_if_unread(path);
      throw Error(Exit::bad_input,
                  fmt::format("{} is {}, not a stack file", path, format_of(path).title),
                  fmt::format("`stackpin init {0}` writes a stack file of it, and `stackpin audit "
                              "{0}` reads it as it is",
                              path));
    }
    return open_text(path, read_user_text(path));
  }

  std::vector<StackSource> parse(StackSource file, std::string_view text, const fs::path& path) {
    const fs::path identity = shipped_file(file.argument + ".toml") && !is_file(file.argument)
                                  ? fs::path(file.argument)
                                  : fs::absolute(path).lexically_normal();
    if (std::ranges::count(m_children, identity) > 0) {
      throw Error(Exit::bad_input, file.argument + " extends itself", "break the circle");
    }
    require_shallow(m_children.size() + 1, "stack files that extend one another");
    m_children.push_back(identity);
    std::map<std::string, std::shared_ptr<const StackSource>> parents;
    const std::vector<StackDefinition> definitions =
        parse_stack_definitions(text, path, [&](const std::string& reference) {
          if (!parents.contains(reference)) {
            parents[reference] = open_parent(reference, path.parent_path());
          }
          return StackDefinition(*parents[reference]);
        });
    m_children.pop_back();

    std::set<std::string> names;
    for (const StackDefinition& definition : definitions) {
      names.insert(definition.cell.name);
    }
    file.store =
        std::make_shared<LockStore>(file.lock_path, file.shipped_lock, file.argument, names);
    std::vector<StackSource> cells;
    for (const StackDefinition& definition : definitions) {
      StackSource& source = cells.emplace_back(file);
      static_cast<StackDefinition&>(source) = definition;
      source.argument += definition.cell.name.empty() ? "" : "#" + definition.cell.name;
      source.parent = parents[definition.stack.extends];
    }
    return cells;
  }

  std::shared_ptr<const StackSource> open_parent(const std::string& reference,
                                                 const fs::path& folder) {
    const auto [name, cell] = split_off_cell(reference);
    const bool is_shipped = shipped_file(name + ".toml").has_value();
    const std::string path = is_shipped ? name : (folder / name).lexically_normal().string();
    ParentFile& file = m_parent_files[{path, is_shipped}];
    if (file.cells.empty()) {
      file.cells = open(path, "", is_shipped);
      for (std::size_t i = 0; i < file.cells.size(); ++i) {
        file.positions[file.cells[i].cell.name] = i;
      }
    }
    const auto named = file.positions.find(cell);
    return std::make_shared<StackSource>(named != file.positions.end()
                                             ? file.cells[named->second]
                                             : the_only(narrow(file.cells, path, cell), reference));
  }

  /// The files whose parent is being opened.
  std::vector<fs::path> m_children;
  /// Each is read once, and so is its lock, however many cells extend one of its own.
  std::map<std::pair<std::string, bool>, ParentFile> m_parent_files;
};

}  // namespace

std::vector<StackSource> StackSource::open_cells(const std::string& argument) {
  const auto [name, cell] = split_off_cell(argument);
  const auto shipped = is_file(name) ? std::nullopt : shipped_file(name + ".toml");
  if (shipped && is_file(name + ".toml") && read_user_text(name + ".toml") != *shipped) {
    throw Error(
        Exit::bad_input,
        fmt::format("'{0}' is a shipped stack, and would share its lock with your {0}.toml", name),
        fmt::format("did you mean '{}.toml'?", name));
  }
  return Opener().open(name, cell, shipped.has_value());
}

std::vector<StackSource> StackSource::open_edited(const std::string& path, std::string_view text) {
  return Opener().open_text(path, text);
}

StackSource StackSource::open(const std::string& argument) {
  return the_only(open_cells(argument), argument);
}

std::optional<StackSource> StackSource::shipped(const std::string& name) {
  return shipped_file(name + ".toml") ? std::optional(Opener().open(name, "", true).at(0))
                                      : std::nullopt;
}

bool StackSource::is_named_by(const std::string& argument) {
  const std::string name = split_off_cell(argument).first;
  return (has_extension(name, ".toml") && !is_project_file(name)) ||
         (shipped_file(name + ".toml") && !is_file(name));
}

std::optional<LockFile> StackSource::read_lock() const {
  const auto found = store->locks().find(cell.name);
  return found != store->locks().end() ? std::optional(found->second) : std::nullopt;
}

Strings shipped_stack_names() {
  Strings names;
  for (const auto& [path, content] : embedded_files_in("stacks/")) {
    if (path.ends_with(".toml")) {
      names.push_back(fs::path(path).stem());
    }
  }
  std::ranges::sort(names);
  return names;
}

fs::path lock_path_of(const fs::path& stack_file) {
  fs::path path = stack_file;
  if (path.extension() == ".toml") {
    path.replace_extension();
  }
  return path += lock_suffix;
}

}  // namespace stackpin
