#include "formats/matrix_reader.hpp"

#include <fmt/core.h>

#include "model/image_settings.hpp"
#include "util/spelling.hpp"

#include <set>

namespace stackpin {
namespace {

using Entry = std::pair<std::string, const toml::node*>;

/// toml++ sorts a table by key, but the order of the axes is that of the cells.
std::vector<Entry> as_written(const toml::table& table) {
  std::vector<Entry> entries;
  for (const auto& [key, node] : table) {
    entries.emplace_back(key.str(), &node);
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return std::pair(entry.second->source().begin.line, entry.second->source().begin.column);
  });
  return entries;
}

class BlockReader {
 public:
  explicit BlockReader(const TomlReader& file) : m_file(file) {}

  MatrixBlock read(const toml::table& table) {
    MatrixBlock block;
    for (const auto& [key, node] : as_written(table)) {
      if (key != "include" && key != "exclude") {
        block.axes.push_back(read_axis(key, *node));
      }
    }
    for (const toml::table* entry : entries(table, "include")) {
      flatten("", *entry, block.include.emplace_back());
    }
    for (const toml::table* entry : entries(table, "exclude")) {
      flatten("", *entry, block.exclude.emplace_back());
      check_exclusion(*entry, block.exclude.back());
    }
    return block;
  }

 private:
  std::vector<Settings> read_axis(const std::string& key, const toml::node& node) {
    if (m_file.array(node).empty()) {
      m_file.fail(node, fmt::format("the axis '{}' has no value", key),
                  "give it one, or remove it");
    }
    // A misspelt `exclude` would otherwise multiply the cells.
    if (const auto meant = nearest(key, {"include", "exclude"});
        meant && node.is_array_of_tables()) {
      m_file.fail(node, fmt::format("'{}' would be an axis", key),
                  fmt::format("did you mean '{}'?", *meant));
    }
    std::vector<Settings> values;
    for (const toml::node& item : m_file.array(node)) {
      flatten(checked_key(key, node), item, values.emplace_back());
      for (const auto& [leaf, value] : values.back()) {
        m_values[leaf].insert(value);
      }
    }
    return values;
  }

  [[nodiscard]] std::vector<const toml::table*> entries(const toml::table& table,
                                                        const char* key) const {
    std::vector<const toml::table*> tables;
    const toml::array none;
    for (const toml::node& item : table.contains(key) ? m_file.array(*table.get(key)) : none) {
      if (!item.is_table()) {
        m_file.fail(item, fmt::format("each entry of `{}` is a table", key),
                    R"(write one such as { python = "3.12", cuda = "12.9" })");
      }
      tables.push_back(item.as_table());
    }
    return tables;
  }

  [[nodiscard]] std::string checked_key(const std::string& key, const toml::node& node) const {
    if (!is_word(key, "_-") || key == "cell") {
      m_file.fail(node, fmt::format("'{}' cannot be a key of the matrix", key),
                  "use letters, digits and dashes; 'cell' is the cell's own name");
    }
    return key;
  }

  void flatten(const std::string& key, const toml::node& node, Settings& settings) const {
    if (node.is_boolean()) {
      settings.emplace_back(key, m_file.flag(node) ? "true" : "false");
    } else if (!node.is_table()) {
      settings.emplace_back(key, m_file.value(node, parse_one_line));
    } else if (node.as_table()->empty()) {
      m_file.fail(node, "this table is empty", "give it a key, or remove it");
    } else {
      for (const auto& [name, item] : as_written(*node.as_table())) {
        flatten((key.empty() ? "" : key + ".") + checked_key(name, *item), *item, settings);
      }
    }
  }

  void check_exclusion(const toml::node& node, const Settings& rule) const {
    for (const auto& [key, value] : rule) {
      if (!m_values.contains(key)) {
        Strings keys;
        for (const auto& axis : m_values) {
          keys.push_back(axis.first);
        }
        m_file.fail(node, fmt::format("`exclude` names '{}', which is no axis of this block", key),
                    suggest(key, keys));
      }
      if (const std::set<std::string>& values = m_values.at(key); !values.contains(value)) {
        m_file.fail(node, fmt::format("`exclude` names {} {}, which no cell has", key, value),
                    suggest(value, {values.begin(), values.end()}));
      }
    }
  }

  const TomlReader& m_file;
  std::map<std::string, std::set<std::string>> m_values;
};

}  // namespace

std::vector<Cell> read_matrix(const TomlReader& file) {
  const toml::node* node = file.root().get("matrix");
  if (node == nullptr) {
    return {};
  }
  std::vector<MatrixBlock> blocks;
  if (node->is_table()) {
    blocks.push_back(BlockReader(file).read(*node->as_table()));
  } else if (node->is_array_of_tables()) {
    for (const toml::node& block : file.array(*node)) {
      blocks.push_back(BlockReader(file).read(*block.as_table()));
    }
  } else {
    file.fail(*node, "'matrix' is a section, not a value",
              R"(write [matrix] on a line, and below it axes such as python = ["3.12", "3.13"])");
  }
  return file.at(*node, [&] { return expand(blocks); });
}

}  // namespace stackpin
