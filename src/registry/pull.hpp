#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oci/oci_image.hpp"

namespace stackpin {

/// Caches a manifest or a configuration under its digest.
void keep_document(const std::string& content, const Cache& cache);
std::optional<std::string> recall_document(const std::string& digest, const Cache& cache);

/// Reads the manifest and configuration, and none of the layers. See ImageChoice for `to_borrow`.
Base read_registry_image(const ImageReference& image, const Platform& platform, const Cache& cache,
                         bool to_borrow = false);

/// Brings into the cache those of `layers` that are still only in their registry.
void fetch_layers(const std::vector<Layer>& layers, const Cache& cache);

}  // namespace stackpin
