#pragma once

#include <string>
#include <string_view>

#include "util/error.hpp"

// The outside programs that stackpin starts, and how a user gets each. run() throws
// missing_program() by itself, so a caller need not look for a program first.
namespace stackpin {

bool is_known_program(std::string_view name);

/// The command that installs a known program, or else nothing.
std::string install_command(std::string_view name);

/// Says what the program is for, and how to install it.
Error missing_program(std::string_view name);

/// STACKPIN_UV, the uv beside this program, or the one on PATH.
std::string find_uv();

}  // namespace stackpin
