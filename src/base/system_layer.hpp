#pragma once

#include "oci/oci_image.hpp"

namespace stackpin {

/// The layer that adds the stack's `system` packages to someone's image, from the cache or made
/// now by apt in a container. `locked` is what the base is to hold then, or empty where no lock
/// says. As with a bootstrapped base, the layer's packages may differ from it, and with
/// `must_match` such a layer is never taken from the cache.
Layer system_layer(const Base& base, const Stack& stack, const PackageVersions& locked,
                   bool must_match, const std::string& engine_name, const Cache& cache);

}  // namespace stackpin
