#pragma once

#include "oci/oci_image.hpp"

// A lock's base with its `system` packages, whether bootstrapped or someone's image.

namespace stackpin {

/// The base as it is today, though of the image that the lock pins, if it pins one. The lock's
/// `base` and `system` are set to what it holds.
Base read_base(Lock& lock, const std::string& engine, const Cache& cache);

/// The base that the lock describes. No layer of a pinned image is fetched unless packages are to
/// be installed on it. Where the lock has no files, or they are gone, the packages are the mirror's
/// current ones, and the lock's `system` is set to their versions. With `must_match`, files that
/// are gone are an Error, and no layer that differs is taken from the cache.
Base locked_base(Lock& lock, bool must_match, const std::string& engine, const Cache& cache,
                 const LayerOffers& offers = {});

/// Brings the lock's .deb files into the cache, and gives the image that they go on, if any.
Base fetch_debian_files(const Lock& lock, const std::string& engine, const Cache& cache);

}  // namespace stackpin
