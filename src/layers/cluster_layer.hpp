#pragma once

#include <functional>

#include "oci/layer.hpp"

namespace stackpin {

/// What `fabric` and `mpi` add on top of conda-forge's packages. `get_archive` gives the plug-in's
/// archive, and is called only if the cache lacks the layer.
Layer build_cluster_layer(const Lock& lock, const std::function<fs::path()>& get_archive,
                          const LayerOffers& offers, const Cache& cache);

}  // namespace stackpin
