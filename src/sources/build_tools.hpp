#pragma once

#include "model/lock.hpp"

// What a source is built with. An extension must be compiled against the framework that it will
// run with, so the stack's specifiers hold for the build too.

namespace stackpin {

/// What the stack asks of the versions of the packages with these names.
Strings limits_on(const Strings& names, const Stack& stack);

/// Resolves a build's requirements within the stack's specifiers, and with the lock's own
/// frameworks and NVIDIA libraries. Where that conflicts, it resolves them without.
PackageVersions choose_build_tools(const Lock& lock, const Strings& requirements,
                                   const PackageVersions& preferred);

/// Whether a build must have the lock's own version of this package, if it has it at all.
bool is_held_in_builds(const std::string& name);

}  // namespace stackpin
