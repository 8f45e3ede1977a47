#pragma once

#include "image/assembly.hpp"

namespace stackpin {

/// Builds the wheels that no index has, and then assembles the lock's image in the cache.
BuiltImage build_image(const Lock& lock, const BuildOptions& options, const Context& context);

}  // namespace stackpin
