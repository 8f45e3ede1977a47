#pragma once

#include "model/lock.hpp"
#include "oci/layer.hpp"

namespace stackpin {

/// The lock's bootstrapped base, from the cache or made now. A mirror serves only its current
/// versions, so the layer's packages may not be the lock's: the caller compares them. With
/// `must_match`, such a layer is never taken from the cache, since the mirror may have changed.
Layer bootstrap_base_layer(const Lock& lock, bool must_match, const Cache& cache);

}  // namespace stackpin
