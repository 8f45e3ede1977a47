#include "util/toml_reader.hpp"

#include <fmt/core.h>

#include "util/nesting.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

/// TOML takes 550.54 for a number, but not 550.54.15 or R550.
std::string hint_for_bad_line(std::string_view line) {
  if (line.starts_with("<<<<<<<")) {
    return "finish the merge, which left a conflict here";
  }
  if (line.starts_with("```")) {
    return "remove this fence, which is Markdown's, and the one that closes it";
  }
  if (contains(line, "\u00a0") || contains(line, "\u201c") || contains(line, "\u2018")) {
    return "retype this line: pasting gave it a no-break space or curly quotes";
  }
  const Strings sides = split(line.substr(0, line.find('#')), '=');
  if (sides.size() == 2 && is_word(trim(sides[1]), "._-:/")) {
    const std::string mended = fmt::format("{} = \"{}\"", trim(sides[0]), trim(sides[1]));
    return lowercase(trim(sides[1])) == "true" || lowercase(trim(sides[1])) == "false"
               ? "write true and false in lower case, and each key once"
               : "put it in quotes, and give each key once: " + mended;
  }
  return "this file is TOML: text, and a version with two dots, goes in straight quotes, and "
         "lists in [ ] with commas";
}

const KnownKeys& no_keys() {
  static const KnownKeys keys;
  return keys;
}

}  // namespace

TomlReader::TomlReader(std::string_view text, std::string file_name, const KnownKeys& keys)
    : m_file_name(std::move(file_name)), m_lines(split_lines(text)), m_keys(keys) {
  try {
    require_shallow_toml(text);
    m_root = toml::parse(text);
  } catch (const Error& error) {
    throw error.at(m_file_name);
  } catch (const toml::parse_error& error) {
    const std::size_t index = error.source().begin.line - std::size_t{1};
    throw Error(Exit::bad_input, std::string(error.description()),
                hint_for_bad_line(index < m_lines.size() ? m_lines[index] : ""))
        .at(place(error.source()));
  }
}

TomlReader::TomlReader(std::string_view text, std::string file_name)
    : TomlReader(text, std::move(file_name), no_keys()) {}

std::string TomlReader::place(const toml::source_region& region) const {
  return fmt::format("{}:{}", m_file_name, region.begin.line);
}

void TomlReader::fail(const toml::node& node, const std::string& message,
                      const std::string& hint) const {
  throw Error(Exit::bad_input, message, hint).at(place(node.source()));
}

std::string TomlReader::hint_for_unknown_key(std::string_view key, const std::string& table) const {
  for (const auto& [other, keys] : m_keys) {
    if (std::ranges::find(keys, key) != keys.end()) {
      return other.empty() ? fmt::format("move it above [{}]", table)
                           : fmt::format("it belongs under [{}]", other);
    }
  }
  return suggest(key, m_keys.at(table));
}

void TomlReader::check_keys(const toml::table& table, const std::string& name) const {
  const Strings& keys = m_keys.at(name);
  for (const auto& [key, node] : table) {
    if (std::ranges::find(keys, key.str()) == keys.end()) {
      throw Error(
          Exit::bad_input,
          fmt::format("unknown key '{}'{}", key.str(), name.empty() ? "" : " under [" + name + "]"),
          hint_for_unknown_key(key.str(), name))
          .at(place(key.source()));
    }
    if (name.empty() && m_keys.contains(std::string(key.str())) && node.is_table()) {
      check_keys(*node.as_table(), std::string(key.str()));
    }
  }
}

const toml::node& TomlReader::required(const char* key, const char* example) const {
  const toml::node* node = m_root.get(key);
  if (node == nullptr) {
    throw Error(Exit::bad_input, fmt::format("{}: '{}' is missing", m_file_name, key),
                fmt::format("add a line such as: {} = {}", key, example));
  }
  return *node;
}

const toml::table* TomlReader::section(const std::string& name) const {
  const toml::node* node = m_root.get(name);
  if (node != nullptr && !node->is_table()) {
    fail(*node, fmt::format("'{}' is a section, not a value", name),
         fmt::format("write [{}] on a line, and below it: {}", name, join(m_keys.at(name), ", ")));
  }
  return node != nullptr ? node->as_table() : nullptr;
}

std::vector<const toml::table*> TomlReader::sections(const std::string& name,
                                                     const std::string& how) const {
  std::vector<const toml::table*> tables;
  const toml::node* node = m_root.get(name);
  if (node == nullptr || (node->is_array() && array(*node).empty())) {
    return tables;
  }
  if (!node->is_array_of_tables()) {
    fail(*node, fmt::format("'{}' is a list of sections", name), how);
  }
  for (const toml::node& item : array(*node)) {
    check_keys(*item.as_table(), name);
    tables.push_back(item.as_table());
  }
  return tables;
}

std::string TomlReader::text_of(const toml::node& node) const {
  if (const auto* text = node.as_string()) {
    return m_fill ? at(node, [&] { return m_fill(text->get()); }) : text->get();
  }
  if (!node.is_number()) {
    fail(node, "expected text in quotes here", "write one value, such as \"3.13\"");
  }
  const std::string& line = m_lines.at(node.source().begin.line - 1);
  std::size_t start = 0;
  // Columns count characters, not bytes.
  for (std::size_t column = 1; column < node.source().begin.column; ++column) {
    ++start;
    while (start < line.size() && (static_cast<unsigned char>(line[start]) & 0xc0U) == 0x80) {
      ++start;
    }
  }
  return line.substr(start, line.find_first_of(" \t,]}#", start) - start);
}

bool TomlReader::flag(const toml::node& node) const {
  if (node.is_string() && text_of(node) != node.as_string()->get() &&
      (text_of(node) == "true" || text_of(node) == "false")) {
    return text_of(node) == "true";
  }
  if (!node.is_boolean()) {
    fail(node, "expected true or false here", "write it in lower case, with no quotes");
  }
  return node.as_boolean()->get();
}

bool TomlReader::is_filled_with_nothing(const toml::node& node) const {
  return node.is_string() && !node.as_string()->get().empty() && text_of(node).empty();
}

const toml::array& TomlReader::array(const toml::node& node) const {
  if (!node.is_array()) {
    fail(node, "expected a list here",
         node.is_string() ? fmt::format("did you mean [\"{}\"]?", text_of(node))
                          : R"(write one such as ["a", "b"])");
  }
  return *node.as_array();
}

Strings TomlReader::words(const toml::node& node) const {
  if (!node.is_array()) {
    fail(node, "expected a list of words here",
         R"(no shell reads it, so write one such as ["python", "-m", "train"])");
  }
  Strings items;
  for (const toml::node& item : array(node)) {
    if (!is_filled_with_nothing(item)) {
      items.push_back(text_of(item));
    }
  }
  return items;
}

std::map<std::string, const toml::node*> TomlReader::assignments(const toml::node& node) const {
  if (!node.is_table()) {
    fail(node, "expected a table here", R"(write one such as { NAME = "value" })");
  }
  std::map<std::string, const toml::node*> values;
  for (const auto& [key, item] : *node.as_table()) {
    if (!item.is_table()) {
      values[std::string(key.str())] = &item;
      continue;
    }
    for (const auto& [rest, leaf] : assignments(item)) {
      values[fmt::format("{}.{}", key.str(), rest)] = leaf;
    }
  }
  return values;
}

std::string TomlReader::text_in(TomlView node) const {
  return node ? text_of(*node.node()) : "";
}

std::vector<TomlView> TomlReader::items_in(TomlView node) const {
  if (!node) {
    return {};
  }
  const toml::array& items = array(*node.node());
  return {items.begin(), items.end()};
}

std::map<std::string, TomlView> TomlReader::entries_in(TomlView node) const {
  std::map<std::string, TomlView> entries;
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, item] : *table) {
      entries.emplace(key.str(), item);
    }
  } else if (node) {
    fail(*node.node(), "expected a table here", R"(write one such as { NAME = "value" })");
  }
  return entries;
}

}  // namespace stackpin
