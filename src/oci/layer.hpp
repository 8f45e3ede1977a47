#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/image_reference.hpp"
#include "model/lock.hpp"
#include "oci/media_types.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// A compressed tar stream, in the cache unless it has an `origin`. Hashes are bare hexadecimal
/// SHA-256.
struct Layer {
  std::string digest;   ///< Of the compressed bytes, and its name in the cache.
  std::string diff_id;  ///< Of the plain bytes.
  std::uint64_t size = 0;
  /// For the image's history.
  std::string description;
  /// What is installed in it, for a base, where that can differ from the lock.
  PackageVersions packages;
  /// It was written by this run, so its bytes are known to match its digest.
  bool is_fresh = false;
  std::string media_type = media::gzip_layer;
  /// The repository of a base's layer, which is fetched only if something needs its bytes.
  std::optional<ImageReference> origin;
};

/// The layer that was once made from `inputs`, if the cache still has it.
std::optional<Layer> recall_layer(const Cache& cache, const std::string& inputs);

void remember_layer(const Cache& cache, const std::string& inputs, const Layer& layer);

/// Passes a layer's bytes to `sink`. The cache is not synced, so a power cut can damage what an
/// earlier run left there. Such a file is removed, and an Error says so.
void stream_checked(const Layer& layer, const Cache& cache, const ByteSink& sink);

}  // namespace stackpin
