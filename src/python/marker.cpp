#include "python/marker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "python/python_version.hpp"
#include "python/requirement.hpp"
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

bool is_quoted(const std::string& operand) {
  return operand.starts_with('\'');
}

struct MarkerTest {
  std::string left;
  std::string relation;
  std::string right;

  [[nodiscard]] bool names(std::string_view variable) const {
    return left == variable || right == variable;
  }
};

std::string value_of(const std::string& operand, const MarkerValues& values, std::uint64_t patch) {
  if (is_quoted(operand)) {
    return operand.substr(1, operand.size() - 2);
  }
  if (operand == "python_full_version" || operand == "implementation_version") {
    return Version{values.python.part(0), values.python.part(1), patch}.str();
  }
  if (operand == "python_version") {
    return values.python.minor_series().str();
  }
  static const std::map<std::string, std::string> fixed = {
      {"os_name", "posix"},
      {"sys_platform", "linux"},
      {"platform_system", "Linux"},
      {"platform_python_implementation", "CPython"},
      {"implementation_name", "cpython"},
      {"platform_release", ""},
      {"platform_version", ""}};
  return fixed.contains(operand) ? fixed.at(operand) : values.machine;
}

bool holds_at(const MarkerTest& test, const MarkerValues& values, std::uint64_t patch) {
  const std::string left = value_of(test.left, values, patch);
  const std::string right = value_of(test.right, values, patch);
  const bool is_positive = test.relation != "!=" && test.relation != "not in";
  if (test.names("extra") || test.names("extras") || test.names("dependency_groups")) {
    const auto& names = test.names("dependency_groups") ? values.groups : values.extras;
    return names.contains(normalize_name(is_quoted(test.left) ? left : right)) == is_positive;
  }
  if (test.relation.ends_with("in")) {
    return contains(right, left) == is_positive;
  }
  if (!left.empty() && !right.empty() && is_digit(left[0]) && is_digit(right[0])) {
    return satisfies_exactly(left, test.relation + right);
  }
  return contains(test.relation, "=") && (left == right) == is_positive;
}

/// None where it depends on a patch number that is not known.
std::optional<bool> truth_of(const MarkerTest& test, const MarkerValues& values) {
  constexpr std::uint64_t last_patch = 30;
  const bool answer = holds_at(test, values, values.python.part(2));
  const bool may_vary = values.python.size() < 3 &&
                        (test.names("python_full_version") || test.names("implementation_version"));
  for (std::uint64_t patch = 1; may_vary && patch <= last_patch; ++patch) {
    if (holds_at(test, values, patch) != answer) {
      return std::nullopt;
    }
  }
  return answer;
}

/// As reduce_marker() gives it.
using Reduced = std::optional<std::string>;

class MarkerReader {
 public:
  /// With no `values`, nothing is evaluated.
  MarkerReader(std::string_view text, const MarkerValues* values)
      : m_rest(text), m_values(values) {}

  Reduced read() {
    Reduced marker = alternatives(0);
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

  Reduced alternatives(std::size_t depth) {
    Reduced result = conditions(depth);
    while (next() == "or") {
      take();
      const Reduced other = conditions(depth);
      if (!result || other == "") {
        result = other;
      } else if (other && !result->empty()) {
        result->append(" or ").append(*other);
      }
    }
    return result;
  }

  Reduced conditions(std::size_t depth) {
    Reduced result = term(depth);
    while (next() == "and") {
      take();
      const Reduced other = term(depth);
      if (!other || result == "") {
        result = other;
      } else if (result && !other->empty()) {
        result->append(" and ").append(*other);
      }
    }
    return result;
  }

  Reduced term(std::size_t depth) {
    if (next() == "(") {
      take();
      require_shallow(depth + 1, "its parentheses");
      Reduced inner = alternatives(depth + 1);
      require_marker(take() == ")");
      return inner && !inner->empty() ? "(" + *inner + ")" : inner;
    }
    const MarkerTest test = {operand(), comparison(), operand()};
    if (const auto truth = m_values != nullptr ? truth_of(test, *m_values) : std::nullopt) {
      return *truth ? Reduced("") : std::nullopt;
    }
    return fmt::format("{} {} {}", test.left, test.relation, test.right);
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
    const bool is_of_pylock =
        m_values != nullptr && (token == "extras" || token == "dependency_groups");
    if (!is_of_pylock && std::ranges::count(variables, token) == 0) {
      throw Error(Exit::bad_input, fmt::format("markers have no '{}'", token),
                  suggest(token, variables, fmt::format("a value goes in quotes: '{}'", token)));
    }
    return token;
  }

  std::string_view m_rest;
  const MarkerValues* m_values;
};

}  // namespace

std::string parse_marker(std::string_view text) {
  return MarkerReader(text, nullptr).read().value_or("");
}

std::optional<std::string> reduce_marker(std::string_view text, const MarkerValues& values) {
  return trim(text).empty() ? "" : MarkerReader(text, &values).read();
}

std::string both_markers(const std::string& one, const std::string& other) {
  return one.empty() || other.empty() ? one + other : fmt::format("({}) and ({})", one, other);
}

}  // namespace stackpin
