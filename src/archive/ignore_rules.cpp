#include "archive/ignore_rules.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/file.hpp"
#include "util/text.hpp"

namespace stackpin {

IgnoreRules::IgnoreRules(std::string_view text) {
  const Strings lines = split_lines(text);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = trim(lines[i]);
    if (line.empty() || lines[i].starts_with('#')) {
      continue;
    }
    const bool is_exception = line.starts_with('!');
    const fs::path written(trim(line.substr(is_exception ? 1 : 0)));
    const auto pattern =
        PathPattern::parse(join(split_words(written.lexically_normal().string(), "/"), "/"));
    // To pass over it would copy what it was meant to keep out.
    if (!pattern || written.empty()) {
      throw Error(Exit::bad_input, fmt::format("line {}: '{}' is not a pattern", i + 1, line),
                  "close each [, and put a backslash before a [, \\ or ! that is part of a name");
    }
    m_rules.push_back({*pattern, is_exception});
  }
}

bool IgnoreRules::ignores(const std::string& path) const {
  const auto last = std::ranges::find_if(m_rules.rbegin(), m_rules.rend(), [&](const Rule& rule) {
    return rule.pattern.covers(path);
  });
  return last != m_rules.rend() && !last->is_exception;
}

bool IgnoreRules::may_except_below(const std::string& folder) const {
  return std::ranges::any_of(m_rules, [&](const Rule& rule) {
    return rule.is_exception && rule.pattern.may_match_below(folder);
  });
}

}  // namespace stackpin
