#pragma once

#include <functional>

#include "model/lock.hpp"
#include "oci/layer.hpp"

namespace stackpin {

/// The lock's bootstrapped base, from the cache or made now from exactly its files. `fetch_files`
/// is called first, if those are needed.
Layer base_layer_from_files(const Lock& lock, const std::function<void()>& fetch_files,
                            const LayerOffers& offers, const Cache& cache);

/// The same by the packages' names, for a lock whose files are not known or not to be had. A mirror
/// serves only its current versions, so the layer's packages may not be the lock's: the caller
/// compares them. With `must_match`, such a layer is never taken from the cache, since the mirror
/// may have changed.
Layer base_layer_from_mirror(const Lock& lock, bool must_match, const Cache& cache);

}  // namespace stackpin
