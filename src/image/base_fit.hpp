#pragma once

#include "context/context.hpp"
#include "model/lock.hpp"

// Whether a lock's wheels will run on a base that they were not chosen for. `installed` is the lock
// with that base read into it. Each check adds what the lock's own audit did not find, and throws
// if any of that is an error.

namespace stackpin {

/// Python, the C and C++ runtimes, and the base's settings. It needs no wheel.
void check_runtimes_of_base(const Lock& lock, const Lock& installed,
                            std::vector<Finding>& findings);

/// The libraries that the wheels need. They are scanned unless the cache has the answer.
void check_linkage_on_base(const Lock& lock, const Lock& installed, const Context& context);

}  // namespace stackpin
