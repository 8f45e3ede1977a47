#pragma once

#include <optional>

#include "oci/layer.hpp"

namespace stackpin {

std::optional<Layer> find_conda_layer(const Lock& lock, const LayerOffers& offers,
                                      const Cache& cache);

/// Builds and caches the layer of all the lock's conda packages, which must be in the cache.
Layer build_conda_layer(const Lock& lock, const Cache& cache);

}  // namespace stackpin
