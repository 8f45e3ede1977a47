#include "python/marker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/nesting.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

constexpr const char* example = "write one such as: sys_platform == 'linux'";

void require_marker(bool holds) {
  if (!holds) {
    throw Error(Exit::bad_input, "what follows the semicolon is not an environment marker",
                example);
  }
}

class MarkerReader {
 public:
  explicit MarkerReader(std::string_view text) : m_rest(text) {}

  std::string read() {
    std::string marker = expression(0);
    require_marker(next().empty());
    return marker;
  }

 private:
  /// The next token, which stays. Empty at the end.
  std::string_view next() {
    m_rest = trim(m_rest);
    if (m_rest.starts_with('\'') || m_rest.starts_with('"')) {
      const std::size_t close = m_rest.find(m_rest[0], 1);
      require_marker(close != std::string_view::npos);
      return m_rest.substr(0, close + 1);
    }
    const std::size_t operator_size = m_rest.find_first_not_of("<>=!~");
    const std::size_t word_size = m_rest.find_first_of("<>=!~ \t()'\"");
    return m_rest.substr(0, std::max({operator_size, word_size, std::size_t{1}}));
  }

  std::string take() {
    std::string token(next());
    m_rest.remove_prefix(token.size());
    return token;
  }

  std::string expression(std::size_t depth) {
    std::string text = term(depth);
    while (next() == "and" || next() == "or") {
      text.append(" ").append(take()).append(" ");
      text += term(depth);
    }
    return text;
  }

  std::string term(std::size_t depth) {
    if (next() == "(") {
      take();
      require_shallow(depth + 1, "its parentheses");
      const std::string inner = expression(depth + 1);
      require_marker(take() == ")");
      return "(" + inner + ")";
    }
    const std::string left = operand();
    const std::string relation = comparison();
    return fmt::format("{} {} {}", left, relation, operand());
  }

  std::string comparison() {
    static const Strings relations = {"==", "!=", "<=", ">=", "<", ">", "~=", "===", "in"};
    std::string token = take();
    if (token == "not") {
      require_marker(take() == "in");
      return "not in";
    }
    require_marker(std::ranges::count(relations, token) > 0);
    return token;
  }

  std::string operand() {
    static const Strings variables = split_words(
        "extra python_version python_full_version os_name sys_platform platform_release "
        "platform_system platform_version platform_machine platform_python_implementation "
        "implementation_name implementation_version");
    std::string token = take();
    if (token.starts_with('\'') || token.starts_with('"')) {
      const std::string value = token.substr(1, token.size() - 2);
      // uv would read " --" as the start of an option.
      require_marker(value.empty() ||
                     (is_word(value, " ._()<>=!~*+-,") && !contains(value, " --")));
      return "'" + value + "'";
    }
    require_marker(is_word(token, "._-"));
    if (std::ranges::count(variables, token) == 0) {
      throw Error(Exit::bad_input, fmt::format("markers have no '{}'", token),
                  suggest(token, variables, fmt::format("a value goes in quotes: '{}'", token)));
    }
    return token;
  }

  std::string_view m_rest;
};

}  // namespace

std::string parse_marker(std::string_view text) {
  return MarkerReader(text).read();
}

}  // namespace stackpin
