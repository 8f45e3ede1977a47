#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <functional>
#include <vector>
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
  /// The repository of a layer that is fetched only if something needs its bytes.
  std::optional<ImageReference> origin;
  /// See name_of_inputs(). Empty where no lock decides its bytes.
  std::string inputs;
  /// Which entries each wheel gave, where there are several. See layer_parts.hpp.
  std::string parts;
  /// See name_of(LayerFormat).
  std::string format = "gzip";
  /// The hash of an eStargz layer's table of contents.
  std::string toc;
  /// Only another image's record says that it was made from those inputs.
  bool is_borrowed = false;
};

/// Gives the layers that images in registries offer. It asks them when it is first called.
using LayerOffers = std::function<const std::vector<Layer>&()>;

/// The kind of layer, which is the first word of `inputs`, and their hash.
std::string name_of_inputs(const std::string& inputs);

std::optional<Layer> find_offered(const std::string& inputs, const LayerOffers& offers);

/// As recall_layer(), or else from the offers, for a layer whose inputs an image records.
std::optional<Layer> find_layer(const Cache& cache, const std::string& inputs,
                                const LayerOffers& offers);

/// As remember_layer(), for such a layer. One with borrowed parts is not remembered, so that a
/// build that trusts no registry never meets it.
void record_layer(const Cache& cache, const std::string& inputs, Layer& layer);

/// The layer that was once made from `inputs`, if the cache still has it.
std::optional<Layer> recall_layer(const Cache& cache, const std::string& inputs);

void remember_layer(const Cache& cache, const std::string& inputs, const Layer& layer);

/// Passes a layer's bytes to `sink`. The cache is not synced, so a power cut can damage what an
/// earlier run left there. Such a file is removed, and an Error says so.
void stream_checked(const Layer& layer, const Cache& cache, const ByteSink& sink);

/// Throws unless a layer in the cache unpacks to what its record says.
void require_diff_id(const Layer& layer, const Cache& cache);

}  // namespace stackpin
