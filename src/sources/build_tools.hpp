#pragma once

#include "model/lock.hpp"

// What a source is built with. An extension must be compiled against the framework that it will
// run with, so the stack's specifiers hold for the build too.

namespace stackpin {

/// What the stack asks of the versions of the packages with these names.
Strings limits_on(const Strings& names, const Stack& stack);

/// Resolves a build's requirements within the stack's specifiers or, where the two conflict,
/// without them.
PackageVersions choose_build_tools(const Lock& lock, const Strings& requirements,
                                   const PackageVersions& preferred);

}  // namespace stackpin
