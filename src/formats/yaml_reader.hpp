#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stackpin {

/// A YAML value in which every scalar is text, so that 3.10 stays as it was typed.
struct YamlNode {
  enum class Kind : std::uint8_t { absent, text, list, table };

  Kind kind = Kind::absent;
  std::size_t line = 0;
  /// Within a table.
  std::string key;
  std::string text;
  std::vector<YamlNode> items;

  /// An absent node unless this is a table with that key.
  const YamlNode& operator[](std::string_view name) const;
};

/// Reads one document. `file_name` starts each error, with the line.
YamlNode parse_yaml(std::string_view text, const std::string& file_name);

}  // namespace stackpin
