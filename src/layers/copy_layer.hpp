#pragma once

#include <vector>

#include "oci/layer.hpp"

namespace stackpin {

/// The layer of each [[copy]], from the cache if no file has changed. `folders` are the base's.
/// `left_out` is what this run writes, which would otherwise be in the next run's image.
std::vector<Layer> build_copy_layers(const Stack& stack, Folders folders,
                                     std::vector<fs::path> left_out, const Cache& cache);

}  // namespace stackpin
