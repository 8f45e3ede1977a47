#pragma once

#include <optional>

#include "layers/install_place.hpp"
#include "layers/layer_plan.hpp"
#include "oci/layer_writer.hpp"
#include "util/console.hpp"

namespace stackpin {

/// The layer of these wheels, if the cache has it. It depends on nothing but the wheels and their
/// place.
std::optional<Layer> recall_wheel_layer(const WheelGroup& wheels, const InstallPlace& place,
                                        Compression compression, const Cache& cache);

/// Builds and caches the layer. The wheels must be in the cache.
Layer build_wheel_layer(const WheelGroup& wheels, const InstallPlace& place,
                        Compression compression, const Cache& cache, Progress& progress);

/// Says which wheel an error is about, and whether the wheel or our copy of it is at fault.
Error wheel_error(const LockedPackage& wheel, const Error& error, const Cache& cache);

}  // namespace stackpin
