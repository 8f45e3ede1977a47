#pragma once

#include <vector>

#include "context/context.hpp"
#include "oci/oci_image.hpp"
#include "store/download.hpp"

namespace stackpin {

/// Those of an index's `packages` that the cache lacks. If it has them all, no network is used.
WheelDownloads find_missing_wheels(const Lock& lock, const std::vector<LockedPackage>& packages,
                                   const Cache& cache);

using WheelLocator = std::function<WheelDownloads(const std::vector<LockedPackage>&)>;

/// The same as a function of the packages. `lock` must outlive it.
WheelLocator locator_of(const Lock& lock, const Cache& cache);

/// Brings these wheels of an index into the cache.
void fetch_wheels(const Lock& lock, const std::vector<LockedPackage>& packages,
                  const Context& context);

/// The lock's base. Each package in which the Debian mirror has moved on is a finding, and `lock`
/// is changed to match. If `frozen`, that is refused.
Base fetch_base(Lock& lock, bool frozen, const Context& context, const LayerOffers& offers = {});

/// The layer of the lock's conda packages, if it has any.
std::vector<Layer> fetch_conda_layers(const Lock& lock, const Context& context,
                                      const LayerOffers& offers = {});

/// The layer of the lock's `fabric` and `mpi`, if it has either.
std::optional<Layer> fetch_cluster_layer(const Lock& lock, const Cache& cache,
                                         const LayerOffers& offers = {});

}  // namespace stackpin
