#pragma once

#include <optional>

#include "binary/package_facts.hpp"
#include "model/lock.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// The facts of a wheel that was scanned before. They outlast the wheel's place in the cache.
/// Those that rest on an outline are kept apart, under the `witness` that gave it.
std::optional<PackageFacts> recall_facts(const LockedPackage& wheel, const Cache& cache,
                                         const std::string& witness = "");

/// Scans a wheel that is in the cache, and keeps the facts.
PackageFacts scan_cached_wheel(const LockedPackage& wheel, const Cache& cache);

void remember_facts(const LockedPackage& package, const PackageFacts& facts, const Cache& cache,
                    const std::string& witness = "");

}  // namespace stackpin
