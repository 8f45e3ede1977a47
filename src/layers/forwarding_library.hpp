#pragma once

#include <cstdint>
#include <string>

#include "hardware/platform.hpp"
#include "util/text.hpp"

namespace stackpin {

std::uint16_t elf_machine(const Platform& platform);

/// A shared library with no code, which only loads others by their paths. dlsym() on it finds their
/// symbols, and what a later one needs by name is met by an earlier one. So a binary that we did
/// not link gets its libraries, and no search path changes for any other.
std::string forwarding_library(const Strings& paths, const Platform& platform);

}  // namespace stackpin
