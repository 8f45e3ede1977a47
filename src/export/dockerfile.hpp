#pragma once

#include "oci/layer.hpp"

namespace stackpin {

/// Writes a Dockerfile, hashed requirements and the lock into `folder`, which is then a build
/// context. The user's files, and the wheels that no index has, go there too: those must be in the
/// cache. It refuses to replace a Dockerfile or requirements file that it did not write.
void write_build_context(const Lock& lock, const std::optional<Layer>& cluster_layer,
                         const Cache& cache, const fs::path& folder);

/// Puts the lock's wheels and conda packages, which must be in the cache, where the Dockerfile
/// looks for them.
void add_wheels_to_context(const Lock& lock, const Cache& cache, const fs::path& folder);

}  // namespace stackpin
