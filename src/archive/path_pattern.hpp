#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace stackpin {

/// One pattern of a .dockerignore file. fnmatch() will not do: it takes `[!a]` for a negation, has
/// no `**`, and counts bytes where Docker counts characters.
class PathPattern {
 public:
  /// Nothing if a [ is left open or is empty, or a backslash comes last.
  static std::optional<PathPattern> parse(std::string_view text);

  /// Whether it matches the path, or a folder above it.
  [[nodiscard]] bool covers(std::string_view path) const;

  [[nodiscard]] bool may_match_below(std::string_view folder) const;

 private:
  /// Takes a character that is in its ranges or, if negated, in none.
  struct Step {
    std::vector<std::pair<char32_t, char32_t>> ranges;
    bool is_negated = false;
    /// Any number of times, or never.
    bool repeats = false;
    /// How many steps after this one may be passed over together.
    std::uint8_t optional_steps = 0;

    [[nodiscard]] bool takes(char32_t character) const;
  };

  /// The steps that could come next. One past the last means a match.
  using Places = std::vector<std::size_t>;

  bool add_set(std::string_view& text);
  void add_double_star(std::string_view& text);
  void reach(std::size_t place, Places& places) const;
  [[nodiscard]] Places start() const;
  void advance(const Places& from, char32_t character, Places& to) const;

  std::vector<Step> m_steps;
};

}  // namespace stackpin
