#pragma once

#include <string>

#include "model/lock.hpp"
#include "store/cache.hpp"

namespace stackpin {

// The archive that holds NCCL's plug-in for a stack's fabric.

Source plugin_source(const Stack& stack);

/// Brings it into the cache. `pin` is the SHA-256 to expect, or empty, and is set to what came.
fs::path pin_plugin_archive(const Stack& stack, std::string& pin, const Cache& cache);

/// The lock's archive, in the cache.
fs::path fetch_plugin_archive(const Lock& lock, const Cache& cache);

}  // namespace stackpin
