#include "formats/package_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/characters.hpp"
#include "util/spelling.hpp"
#include "util/toml_reader.hpp"

namespace stackpin {
namespace {

class PackageList : TomlReader {
 public:
  PackageList(std::string text, const std::string& file_name)
      : TomlReader(text, file_name), m_text(std::move(text)), m_file_name(file_name) {}

  std::string add(Requirement requirement) {
    std::vector<TomlView> same = items();
    std::erase_if(same, [&](TomlView item) {
      if (name_of_item(item) == requirement.name && contains(text_in(item), "{matrix.")) {
        fail(*item.node(), fmt::format("the matrix fills in the entry of {}", requirement.name),
             "edit that line, and run `stackpin lock`");
      }
      return name_of_item(item) != requirement.name ||
             value(*item.node(), Requirement::parse).marker != requirement.marker;
    });
    if (same.empty()) {
      return append(quoted_item(requirement));
    }
    const Requirement old = value(*same.back().node(), Requirement::parse);
    requirement.extras = requirement.extras.empty() ? old.extras : requirement.extras;
    if (requirement.specifiers.empty() && !requirement.source) {
      requirement.specifiers = old.specifiers;
      requirement.source = old.source;
    } else if (same.size() > 1) {
      return PackageList(erase_item(*same.back().node()), m_file_name).add(requirement);
    }
    const auto [start, end] = span_of(*same.back().node());
    return requirement.str() == old.str()
               ? m_text
               : m_text.replace(start, end - start, quoted_item(requirement));
  }

  /// None if there is nothing to remove.
  std::optional<std::string> remove_one(const std::string& name) {
    for (const TomlView item : items()) {
      if (name_of_item(item) == name) {
        return erase_item(*item.node());
      }
    }
    return std::nullopt;
  }

  /// Removes the lines that hold its settings, so comments on other lines stay.
  [[nodiscard]] std::string remove_section(const std::string& name) const {
    for (const auto& [key, table] : entries_in(root()["source"])) {
      if (normalize_name(key) != name) {
        continue;
      }
      if (root()["source"].as_table()->is_inline()) {
        fail(*table.node(), fmt::format("the settings of {} are within braces", name),
             "remove them by hand first");
      }
      std::set<std::size_t> own;
      add_lines_of(*table.node(), own);
      std::string text;
      std::size_t number = 0;
      for (const std::string& line : split_lines(m_text)) {
        text += own.contains(++number) ? "" : line + "\n";
      }
      return text;
    }
    return m_text;
  }

  [[noreturn]] void refuse_absent(const std::string& name) const {
    Strings names;
    std::ranges::transform(items(), std::back_inserter(names), name_of_item);
    throw Error(Exit::bad_input,
                fmt::format("`packages` in {} does not list {}", m_file_name, name),
                suggest(name, names, "`stackpin why` tells what brings a package in"));
  }

 private:
  [[nodiscard]] std::vector<TomlView> items() const { return items_in(root()["packages"]); }

  /// An item may hold a matrix's placeholder, and so be no requirement yet.
  static std::string name_of_item(TomlView item) {
    const std::string text(trim(item.value_or("")));
    return normalize_name(text.substr(0, text.find_first_of(" [(<>=!~;@")));
  }

  static void add_lines_of(const toml::node& node, std::set<std::size_t>& lines) {
    const toml::table* table = node.as_table();
    const bool is_section = table != nullptr && !table->is_inline();
    const toml::source_region& region = node.source();
    for (std::size_t line = region.begin.line;
         line <= (is_section ? region.begin : region.end).line; ++line) {
      lines.insert(line);
    }
    if (is_section) {
      for (const auto& [key, child] : *table) {
        add_lines_of(child, lines);
      }
    }
  }

  static std::string quoted_item(const Requirement& requirement) {
    return "\"" + replace_all(requirement.str(), "\"", "\\\"") + "\"";
  }

  [[nodiscard]] std::size_t offset_of(const toml::source_position& position) const {
    std::string_view rest = m_text;
    for (std::size_t line = 1; line < position.line; ++line) {
      rest.remove_prefix(rest.find('\n') + 1);
    }
    for (std::size_t column = 1; column < position.column && !rest.empty(); ++column) {
      take_character(rest);
    }
    return m_text.size() - rest.size();
  }

  [[nodiscard]] std::pair<std::size_t, std::size_t> span_of(const toml::node& node) const {
    return {offset_of(node.source().begin), offset_of(node.source().end)};
  }

  /// Where the next mark is that is neither space nor comment.
  [[nodiscard]] std::size_t next_mark(std::size_t at) const {
    for (at = m_text.find_first_not_of(whitespace, at); m_text.at(at) == '#';) {
      at = m_text.find_first_not_of(whitespace, m_text.find('\n', at));
    }
    return at;
  }

  [[nodiscard]] std::size_t start_of_line(std::size_t at) const {
    return at == 0 ? 0 : m_text.rfind('\n', at - 1) + 1;
  }

  std::string append(const std::string& item) {
    if (!root().contains("packages")) {
      const std::size_t after_name =
          m_text.find('\n', span_of(required("name", "\"my-stack\"")).second);
      return m_text.insert(std::min(after_name, m_text.size()), "\npackages = [" + item + "]");
    }
    const std::vector<TomlView> all = items();
    const auto [start, end] = all.empty() ? std::pair(span_of(*root().get("packages")).first,
                                                      span_of(*root().get("packages")).first + 1)
                                          : span_of(*all.back().node());
    const bool has_comma = all.empty() || m_text[next_mark(end)] == ',';
    const std::size_t close = next_mark(has_comma && !all.empty() ? next_mark(end) + 1 : end);
    const std::size_t line = start_of_line(close);
    if (line <= end) {
      return m_text.insert(end, (all.empty() ? "" : ", ") + item);
    }
    const std::size_t first = start_of_line(start);
    const std::string indent = m_text.substr(first, m_text.find_first_not_of(" \t", first) - first);
    m_text.insert(line, (indent.empty() ? "  " : indent) + item + ",\n");
    return m_text.insert(end, has_comma ? "" : ",");
  }

  /// A comment on its line stays.
  std::string erase_item(const toml::node& item) {
    auto [start, end] = span_of(item);
    if (const std::size_t mark = next_mark(end); m_text[mark] == ',') {
      m_text.erase(mark, 1);
      end = m_text.find_first_not_of(" \t", end);
    } else if (const std::size_t last = m_text.find_last_not_of(" \t", start - 1);
               m_text[last] == ',') {
      start = last;
    }
    m_text.erase(start, end - start);
    if (m_text[start] == '\n') {
      const std::size_t kept = m_text.find_last_not_of(" \t", start - 1) + 1;
      m_text.erase(kept, start - kept + (m_text[kept - 1] == '\n' ? 1 : 0));
    }
    return m_text;
  }

  std::string m_text;
  const std::string& m_file_name;
};

}  // namespace

std::string with_package(const std::string& text, const std::string& file_name,
                         Requirement requirement) {
  return PackageList(text, file_name).add(std::move(requirement));
}

std::string without_package(const std::string& text, const std::string& file_name,
                            const std::string& name) {
  std::optional<std::string> edited = PackageList(text, file_name).remove_one(name);
  if (!edited) {
    PackageList(text, file_name).refuse_absent(name);
  }
  while (auto again = PackageList(*edited, file_name).remove_one(name)) {
    edited = std::move(again);
  }
  return PackageList(*edited, file_name).remove_section(name);
}

}  // namespace stackpin
