#pragma once

#include "oci/layer.hpp"

namespace stackpin {

/// Brings the lock's conda packages into the cache.
void fetch_conda_packages(const Lock& lock, const Cache& cache);

/// Their layer. They are fetched only if the cache lacks it.
Layer fetch_conda_layer(const Lock& lock, const Cache& cache, const LayerOffers& offers = {});

}  // namespace stackpin
