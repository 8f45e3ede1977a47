#pragma once

#include <functional>
#include <vector>

#include "binary/package_facts.hpp"
#include "model/lock.hpp"
#include "store/download.hpp"
#include "util/timings.hpp"

namespace stackpin {

/// Gets wheels' facts: from the cache, by their outlines, or by fetching and scanning them.
struct Scanner {
  const Cache& cache;
  Timings& timings;
  /// Says where these wheels are.
  std::function<WheelDownloads(const std::vector<LockedPackage>&)> locate;
  /// Deletes, once scanned, the wheels that had to be fetched.
  bool discard_wheels = false;
  /// Brings those that are needed whole into the cache.
  std::function<void(const WheelDownloads&, const Cache&)> download = download_wheels;

  /// Also fills in the `facts` of each of `packages`, but for those that were not built.
  [[nodiscard]] std::vector<PackageFacts> scan(std::vector<LockedPackage>& packages) const;
};

}  // namespace stackpin
