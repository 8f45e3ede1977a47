#pragma once

#include <vector>

#include "model/outcome.hpp"
#include "oci/oci_image.hpp"
#include "store/download.hpp"
#include "util/timings.hpp"

namespace stackpin {

struct FetchOptions {
  /// Refuses whatever turns out to differ from the lock.
  bool frozen = false;
  /// See Engine::find().
  std::string engine;
};

/// Where to get some wheels, and how.
struct WheelDownloads {
  std::vector<Download> files;
  NetworkSettings network;
};

/// Those of an index's `packages` that the cache lacks. If it has them all, no network is used.
WheelDownloads find_missing_wheels(const Lock& lock, const std::vector<LockedPackage>& packages,
                                   const Cache& cache);

/// Brings these wheels of an index into the cache.
void fetch_wheels(const Lock& lock, const std::vector<LockedPackage>& packages, const Cache& cache,
                  Timings& timings);

/// Puts in the cache each wheel that no index has. One that comes out of its build with other
/// bytes takes the locked one's place in `lock`, and is a finding.
void fetch_sources(Lock& lock, const FetchOptions& options, const Cache& cache, Timings& timings,
                   std::vector<Finding>& findings);

/// Both of the above for every wheel, and those that the cache had are hashed again first.
void fetch_and_verify_wheels(Lock& lock, const FetchOptions& options, const Cache& cache,
                             Timings& timings, std::vector<Finding>& findings);

/// The lock's base. Each package in which the Debian mirror has moved on is a finding, and `lock`
/// is changed to match.
Base fetch_base(Lock& lock, const FetchOptions& options, const Cache& cache, Timings& timings,
                std::vector<Finding>& findings);

/// The layer of the lock's conda packages, if it has any.
std::vector<Layer> fetch_conda_layers(const Lock& lock, const Cache& cache, Timings& timings);

/// The layer of the lock's `fabric` and `mpi`, if it has either.
std::optional<Layer> fetch_cluster_layer(const Lock& lock, const Cache& cache);

}  // namespace stackpin
