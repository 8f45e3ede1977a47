#pragma once

#include <functional>
#include <vector>

#include "binary/package_facts.hpp"
#include "model/lock.hpp"
#include "store/cache.hpp"
#include "util/timings.hpp"

namespace stackpin {

/// Brings these wheels into the cache.
using FetchWheels = std::function<void(const std::vector<LockedPackage>&)>;

/// Gets wheels' facts: from the cache, or by fetching and scanning them.
struct Scanner {
  const Cache& cache;
  Timings& timings;
  FetchWheels fetch;
  /// Deletes, once scanned, the wheels that had to be fetched.
  bool discard_wheels = false;

  /// Also fills in the `facts` of each of `packages`, but for those that were not built.
  [[nodiscard]] std::vector<PackageFacts> scan(std::vector<LockedPackage>& packages) const;
};

}  // namespace stackpin
