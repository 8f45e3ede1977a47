#pragma once

#include "formats/project.hpp"

namespace stackpin {

/// The project with its pins, and its conda packages, as requirements and constraints of its own.
/// What has no such form is added to `not_kept`.
Project without_pins(Project project);

/// A new stack file for a project with no pins, with the optional settings as comments. With
/// `followed`, it names that file in place of listing packages.
std::string starter_stack_file(const std::string& name, const Project& project,
                               const std::string& followed = "");

}  // namespace stackpin
