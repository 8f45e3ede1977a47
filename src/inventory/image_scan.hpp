#pragma once

#include "inventory/installed.hpp"
#include "oci/oci_image.hpp"

namespace stackpin {

/// Reads an image's layers without running it, and gives its main Python environment: the one
/// with GPU code or, failing that, with the most packages. `image` has its configuration.
Installed scan_image(const std::vector<fs::path>& layers, const Base& image, const Cache& cache);

}  // namespace stackpin
