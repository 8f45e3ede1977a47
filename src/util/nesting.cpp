#include "util/nesting.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/limits.hpp"

namespace stackpin {
namespace {

/// The last position of the string that `quotes` opens at `start`.
std::size_t end_of_string(std::string_view text, std::size_t start, std::string_view quotes) {
  for (std::size_t at = start + quotes.size(); at < text.size(); ++at) {
    if (text[at] == '\\' && quotes[0] == '"') {
      ++at;
    } else if (text[at] == quotes[0] && text.substr(at).starts_with(quotes)) {
      // One of TOML's long strings may end in quotes of its own.
      return quotes.size() == 1 ? at
                                : std::min(text.find_first_not_of(quotes[0], at), text.size()) - 1;
    }
  }
  return text.size();
}

void count_bracket(char c, std::size_t& depth) {
  if (c == '[' || c == '{') {
    require_shallow(++depth, "its brackets");
  } else if ((c == ']' || c == '}') && depth > 0) {
    --depth;
  }
}

}  // namespace

void require_shallow(std::size_t depth, std::string_view what) {
  if (depth > limit::nesting) {
    throw Error(Exit::bad_input,
                fmt::format("{} nest deeper than {}, the limit", what, limit::nesting),
                "flatten them, or check that it is the file you meant");
  }
}

void require_shallow_json(std::string_view text) {
  std::size_t depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      at = end_of_string(text, at, "\"");
    } else {
      count_bracket(text[at], depth);
    }
  }
}

void require_shallow_toml(std::string_view text) {
  std::size_t depth = 0;
  std::size_t key_parts = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') {
      const std::string_view three = text.substr(at, 3);
      at = end_of_string(text, at, three.substr(0, std::ranges::count(three, c) == 3 ? 3 : 1));
    } else if (c == '#') {
      at = std::min(text.find('\n', at), text.size()) - 1;
    } else if (c == '.') {
      require_shallow(++key_parts, "its dotted keys");
    } else if (c == '\n' || c == '=' || c == ',') {
      key_parts = 1;
    } else {
      count_bracket(c, depth);
    }
  }
}

std::string read_shallow_toml(const fs::path& path) {
  std::string text = read_user_text(path);
  try {
    require_shallow_toml(text);
  } catch (const Error& error) {
    throw error.at(path);
  }
  return text;
}

}  // namespace stackpin
