#pragma once

#include <vector>

#include "image/parts.hpp"
#include "model/lock_file.hpp"

// One tar file with all that a lock's image is made from. docs/stable.md has the format.

namespace stackpin {

struct Bundle {
  LockFile lock;
  /// For each of the lock's platforms, in its order.
  std::vector<ImageParts> parts;
};

/// Every file must be in the cache. Gives the bundle's SHA-256.
std::string write_bundle(const Bundle& bundle, const fs::path& path, const Cache& cache);

/// Checks each file against its hash, and brings it into the cache. No record of the cache is
/// written, so a bundle cannot change what other builds give.
Bundle read_bundle(const fs::path& path, const Cache& cache);

}  // namespace stackpin
