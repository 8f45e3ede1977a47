#pragma once

#include <string>

#include "context/context.hpp"
#include "model/lock.hpp"

namespace stackpin {

/// Puts in the cache a wheel of the package `name` for the lock's target. A source with no pin
/// gets today's. `url` is where a source distribution is.
///
/// Each source is built once for a target, and found in the cache from then on.
/// Pure Python is built on this machine. Anything else is built by the engine, in the lock's own
/// base and Python, with a compiler added and no network.
LockedPackage make_wheel(const Lock& lock, const std::string& name, const Source& source,
                         const std::string& url, const Context& context);

/// The wheel that was once made of this pinned source, if the cache still has it.
std::optional<LockedPackage> recall_wheel(const Lock& lock, const std::string& name,
                                          const Source& source, const Cache& cache);

}  // namespace stackpin
