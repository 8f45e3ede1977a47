#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "util/error.hpp"
#include "util/text.hpp"

namespace stackpin {

/// The keys of each table. The top level is "".
using KnownKeys = std::map<std::string, Strings>;

using TomlView = toml::node_view<const toml::node>;

/// Reads values from a TOML file that a user typed. Each error names the file and the line.
class TomlReader {
 public:
  TomlReader(std::string_view text, std::string file_name, const KnownKeys& keys);

  /// For another tool's file, whose keys are not ours to check.
  TomlReader(std::string_view text, std::string file_name);

  [[nodiscard]] std::filesystem::path folder() const {
    return std::filesystem::path(m_file_name).parent_path();
  }
  [[nodiscard]] const toml::table& root() const { return m_root; }

  /// From now on, every string that is read goes through `fill`.
  void fill_strings_with(std::function<std::string(std::string_view)> fill) {
    m_fill = std::move(fill);
  }

  [[noreturn]] void fail(const toml::node& node, const std::string& message,
                         const std::string& hint) const;

  /// Refuses keys that are not known for the table `name`.
  void check_keys(const toml::table& table, const std::string& name) const;

  [[nodiscard]] const toml::node& required(const char* key, const char* example) const;

  /// [name], or null.
  [[nodiscard]] const toml::table* section(const std::string& name) const;

  /// Each [[name]]. `how` tells how one is written.
  [[nodiscard]] std::vector<const toml::table*> sections(const std::string& name,
                                                         const std::string& how) const;

  /// A string, or a number as it was typed: TOML alone would read python = 3.10 as 3.1.
  [[nodiscard]] std::string text_of(const toml::node& node) const;

  [[nodiscard]] bool flag(const toml::node& node) const;
  [[nodiscard]] const toml::array& array(const toml::node& node) const;

  [[nodiscard]] bool is_filled_with_nothing(const toml::node& node) const;

  /// A list of strings, in order and untrimmed.
  [[nodiscard]] Strings words(const toml::node& node) const;

  /// These three give nothing for an absent node, and fail on one of another type.
  [[nodiscard]] std::string text_in(TomlView node) const;
  [[nodiscard]] std::vector<TomlView> items_in(TomlView node) const;
  [[nodiscard]] std::map<std::string, TomlView> entries_in(TomlView node) const;

  /// The values of a table by key. `a.b = 1` gives the key "a.b", as the user meant it.
  [[nodiscard]] std::map<std::string, const toml::node*> assignments(const toml::node& node) const;

  /// Gives what `work` gives, and puts the node's place before what it throws.
  template <typename Work>
  auto at(const toml::node& node, Work work) const {  // NOLINT(modernize-use-nodiscard)
    try {
      return work();
    } catch (const Error& error) {
      throw error.at(place(node.source()));
    }
  }

  template <typename Parse>
  [[nodiscard]] auto value(const toml::node& node, Parse parse) const {
    const std::string text = text_of(node);
    return at(node, [&] { return parse(trim(text)); });
  }

  /// Sorted, with no repeats. An item that was filled in with nothing is left out.
  template <typename Parse>
  [[nodiscard]] Strings list(const toml::node& node, Parse parse) const {
    Strings items;
    for (const toml::node& item : array(node)) {
      if (!is_filled_with_nothing(item)) {
        items.push_back(value(item, parse));
      }
    }
    std::ranges::sort(items);
    items.erase(std::ranges::unique(items).begin(), items.end());
    return items;
  }

 private:
  [[nodiscard]] std::string place(const toml::source_region& region) const;
  [[nodiscard]] std::string hint_for_unknown_key(std::string_view key,
                                                 const std::string& table) const;

  std::string m_file_name;
  Strings m_lines;
  const KnownKeys& m_keys;
  toml::table m_root;
  std::function<std::string(std::string_view)> m_fill;
};

}  // namespace stackpin
