#pragma once

#include "python/requirement.hpp"

namespace stackpin {

// Edits of `packages` in the text of a stack file, which leave all else as it is.

/// A requirement takes the place of one with its name and marker. A bare name changes nothing that
/// is there, and extras that are there stay.
std::string with_package(const std::string& text, const std::string& file_name,
                         Requirement requirement);

/// Also removes the package's [source.NAME]. Throws if `packages` does not list it.
std::string without_package(const std::string& text, const std::string& file_name,
                            const std::string& name);

}  // namespace stackpin
