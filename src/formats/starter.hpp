#pragma once

#include "formats/requirements_file.hpp"

namespace stackpin {

/// A new stack file for these requirements, with the optional settings as comments.
std::string starter_stack_file(const std::string& name, const RequirementsFile& file);

}  // namespace stackpin
