#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <string>

#include "util/text.hpp"

namespace stackpin {

/// By a shell pattern, in which `*` also matches a slash.
inline bool matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

inline bool matches_any(const Strings& patterns, const std::string& text) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(pattern, text); });
}

}  // namespace stackpin
