#pragma once

#include <string>
#include <string_view>

namespace stackpin {

/// Checks the form of an environment marker, and gives it with even spaces and single quotes.
std::string parse_marker(std::string_view text);

}  // namespace stackpin
