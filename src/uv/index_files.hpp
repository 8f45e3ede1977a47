#pragma once

#include <vector>

#include "context/context.hpp"
#include "util/error.hpp"
#include "uv/uv.hpp"

// From the files that an index offers for a version to the one that a lock names.

namespace stackpin {

/// The wheel that fits best. A `pinned` one stays while it fits, and must still have its hash.
Download choose_wheel(const ResolvedPackage& package, const LockedPackage* pinned,
                      const Interpreter& interpreter);

/// Some indexes give no sizes. The lock must not depend on that, so ask or, failing that, fetch.
void fill_in_sizes(std::vector<Download>& wheels, const NetworkSettings& network,
                   const Context& context);

Error replaced_on_index(const std::string& file, const std::string& package);

/// `wheel` has its size.
LockedPackage pin_wheel(const ResolvedPackage& package, const Download& wheel);

/// For a requirement with an address or a path, where no source may be built.
Error not_on_an_index(const std::string& requirement);

}  // namespace stackpin
