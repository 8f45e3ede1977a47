#include "formats/requirements_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/listing.hpp"
#include "formats/pip_line.hpp"
#include "formats/pyproject.hpp"
#include "model/rebase.hpp"
#include "model/stack.hpp"
#include "python/indexes.hpp"
#include "python/requirement.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/glob.hpp"
#include "util/nesting.hpp"

namespace stackpin {
namespace {

struct Line {
  std::size_t number;
  std::string text;
};

/// The lines that say something, with continuations joined and comments gone.
std::vector<Line> logical_lines(std::string_view content) {
  std::vector<Line> lines;
  bool continued = false;
  std::size_t number = 0;
  for (const std::string& raw : split_lines(content)) {
    ++number;
    std::string text = " " + replace_all(raw, "\t", " ");
    text = trim(text.substr(0, text.find(" #")));
    if (!continued) {
      lines.push_back({number, ""});
    }
    continued = text.ends_with('\\');
    lines.back().text += " " + text.substr(0, text.size() - (continued ? 1 : 0));
  }
  for (Line& line : lines) {
    line.text = std::string(trim(line.text));
  }
  std::erase_if(lines, [](const Line& line) { return line.text.empty(); });
  return lines;
}

/// Where a line stands.
struct LineOrigin {
  std::string place;
  fs::path folder;
  bool is_constraint = false;
  /// How many files led to this one.
  std::size_t depth = 0;
};

class RequirementsReader {
 public:
  explicit RequirementsReader(fs::path folder) : m_folder(std::move(folder)) {}

  Project read(const fs::path& path) {
    read_lines(path, {});
    return finish(path);
  }

  Project read_embedded(const fs::path& path, const Strings& texts) {
    const LineOrigin origin = {path, m_folder};
    for (const Line& line : logical_lines(join(texts, "\n"))) {
      try {
        read_line(PipLine::parse(line.text), origin);
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::unnamed_source) {
          throw error.at(origin.place);
        }
        m_file.unread.push_back(
            fmt::format("'{}' does not say which package it is", without_credentials(line.text)));
      }
    }
    return finish(path);
  }

 private:
  Project finish(const fs::path& path) {
    if (!m_main_index.empty()) {
      add_once(m_file.indexes, m_main_index);
    }
    order_indexes(m_file.indexes);
    if (std::ranges::count_if(m_file.indexes, is_general_index) > 1) {
      warn(
          fmt::format("{}: pip takes the newest version on any index, but here the first that has "
                      "a fitting one wins: {}; `indexes` in the stack file sets another order",
                      path.string(), join(m_file.indexes, ", ")));
    }
    return m_file;
  }

  using Kind = PipOption::Kind;

  void add_once(Strings& list, const std::string& item) {
    if (m_added.emplace(&list, item).second) {
      list.push_back(item);
    }
  }

  void add(const Requirement& requirement, const fs::path& folder) {
    add_once(m_file.requirements, rebased(requirement, folder, m_folder).str());
  }

  void read_lines(const fs::path& path, LineOrigin origin) {
    if (!m_seen.emplace(fs::absolute(path).lexically_normal(), origin.is_constraint).second) {
      return;
    }
    require_shallow(origin.depth, "files named by -r and -c");
    origin.folder = path.parent_path();
    const std::vector<Line> lines = logical_lines(read_user_text(path));
    Listing listing;
    for (const Line& line : lines) {
      listing.notice(line.text);
    }
    for (const auto& [number, text] : lines) {
      origin.place = fmt::format("{}:{}", path.string(), number);
      try {
        read_line(PipLine::parse(from_listing(text, listing)), origin);
      } catch (const Error& error) {
        throw error.at(origin.place);
      }
    }
  }

  void read_line(const PipLine& line, const LineOrigin& origin) {
    for (const PipOption& option : line.options) {
      if (!line.requirement.empty() && option.kind != Kind::hashes && option.kind != Kind::other &&
          option.kind != Kind::prereleases && option.kind != Kind::torch_backend) {
        throw Error(Exit::bad_input,
                    fmt::format("pip ignores {} on the line of a requirement", option.name),
                    "put it on a line of its own, where it applies to all");
      }
      read_option(option, origin);
    }
    if (!line.requirement.empty()) {
      read_requirement(line.requirement, origin);
    }
  }

  void read_requirement(const std::string& text, const LineOrigin& origin) {
    if (origin.is_constraint) {
      add_once(m_file.constraints, parse_constraint(text));
    } else {
      add(Requirement::parse(with_name(text, origin.folder)), origin.folder);
    }
  }

  void read_option(const PipOption& option, const LineOrigin& origin) {
    switch (option.kind) {
      case Kind::requirements:
      case Kind::constraints:
        if (contains(option.value, "://")) {
          throw Error(Exit::bad_input, "-r and -c take a file, not an address",
                      "download that file first");
        }
        read_lines(origin.folder / option.value,
                   {.is_constraint = option.kind == Kind::constraints, .depth = origin.depth + 1});
        break;
      case Kind::editable:
        // No index has an editable package, so what is no address is a folder.
        read_requirement(matches_any({"[./~]*", "*[@:]*"}, split(option.value, ';')[0])
                             ? option.value
                             : "./" + option.value,
                         origin);
        break;
      case Kind::main_index:
      case Kind::extra_index:
      case Kind::find_links:
        read_index(option, origin);
        break;
      case Kind::torch_backend:
        throw Error(Exit::bad_input,
                    "--torch-backend is not read, and torch would be another build without it",
                    "name PyTorch's index for that build, such as the one that ends in /whl/cu129, "
                    "with --extra-index-url");
      case Kind::prereleases:
        leave_out(option, origin, "mode = \"nightly\" in the stack file allows pre-releases");
        break;
      case Kind::other:
        leave_out(option, origin, "how to fetch and install comes from your pip or uv settings");
        break;
      case Kind::hashes:
        break;
    }
  }

  void read_index(const PipOption& option, const LineOrigin& origin) {
    if (option.value.find_first_of("@?$") != std::string::npos) {
      leave_out(option, origin,
                "a lock may hold no login, query or variable, so that address counts only if your "
                "pip or uv settings have it");
    } else if (option.kind == Kind::find_links &&
               (!option.value.starts_with("http") || !is_page_of_links(option.value))) {
      leave_out(option, origin,
                "only the address of an .html page is read, so these wheels count only if "
                "PIP_FIND_LINKS or your pip or uv settings name them");
    } else if (option.kind != Kind::main_index) {
      add_once(m_file.indexes, parse_index(option.value));
    } else {
      const std::string earlier = std::exchange(m_main_index, parse_index(option.value));
      if (!earlier.empty() && earlier != m_main_index) {
        warn(fmt::format("{}: as in pip, {} replaces {}; --extra-index-url keeps both",
                         origin.place, option.name, earlier));
      }
    }
  }

  static void leave_out(const PipOption& option, const LineOrigin& origin,
                        std::string_view reason) {
    warn(fmt::format("{}: left out {}; {}", origin.place, option.name, reason));
  }

  /// ".", "./lib[gpu]" and "libs/core" name a project by its folder alone.
  static std::string with_name(const std::string& line, const fs::path& folder) {
    const std::size_t marker = std::min(line.find(';'), line.size());
    const std::size_t bracket = std::min(line.find('['), marker);
    const std::string path(trim(line.substr(0, bracket)));
    const bool is_path = path.starts_with('.') ||
                         (contains(path, "/") && path.find_first_of("@:") == std::string::npos);
    const auto name = is_path ? project_name(folder / path) : std::nullopt;
    return name ? fmt::format("{}{} @ {} {}", *name, line.substr(bracket, marker - bracket), path,
                              line.substr(marker))
                : line;
  }

  fs::path m_folder;
  Project m_file;
  std::string m_main_index;
  std::set<std::pair<const Strings*, std::string>> m_added;
  std::set<std::pair<fs::path, bool>> m_seen;
};

}  // namespace

Project read_requirements_file(const ProjectRequest& request) {
  Project project = RequirementsReader(request.folder()).read(request.path);
  project.python = request.python.value_or(Version{3, 13});
  return project;
}

Project read_pip_lines(const fs::path& path, const Strings& lines) {
  return RequirementsReader(path.parent_path()).read_embedded(path, lines);
}

}  // namespace stackpin
