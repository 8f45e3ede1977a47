#pragma once

#include <string>

#include "util/text.hpp"

// The names of Debian's packages of libraries. data/debian.toml explains them.

namespace stackpin {

/// The package that has this library, if Debian has it. Empty for a name with no version.
std::string debian_package_with(const std::string& soname);

/// libportaudio.so.2 for "portaudio". Empty unless Debian is known to have such a library.
std::string debian_soname_of(const std::string& library);

/// Whether Debian is known to have a package of libraries by this name.
bool is_known_to_debian(const std::string& package);

/// The names that a package may have, in one suite or another.
Strings debian_spellings(const std::string& package);

/// The spelling that apt takes in every suite.
std::string portable_debian_name(const std::string& package);

}  // namespace stackpin
