#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "util/version.hpp"

namespace stackpin {

/// Checks the form of an environment marker, and gives it with even spaces and single quotes.
std::string parse_marker(std::string_view text);

/// CPython on Linux. A Python of two numbers may have any patch number.
struct MarkerValues {
  Version python;
  std::string machine;
  std::set<std::string> extras;
  std::set<std::string> groups;
};

/// None where a marker is false. Otherwise what it still asks of the patch number, which is
/// nothing where it is true.
std::optional<std::string> reduce_marker(std::string_view text, const MarkerValues& values);

/// Each may be empty.
std::string both_markers(const std::string& one, const std::string& other);

}  // namespace stackpin
