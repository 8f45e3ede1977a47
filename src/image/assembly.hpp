#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "context/context.hpp"
#include "image/parts.hpp"
#include "oci/layer_format.hpp"
#include "oci/layer_writer.hpp"
#include "oci/oci_image.hpp"
#include "util/parallel.hpp"

namespace stackpin {

struct BuildOptions {
  Compression compression = Compression::splice;
  LayerFormat format = LayerFormat::gzip;
  /// Layers in that format, to take in place of making them.
  LayerOffers offers;
  /// Refuses whatever turns out to differ from the lock.
  bool frozen = false;
  /// Every wheel ends up in the cache, even one whose layer was there or was offered.
  bool needs_all_wheels = false;
  /// Leaves out all but the base, to give a Dockerfile something to start from.
  bool base_only = false;
  /// How many layers are built at once. Each has three threads and about 6 MB of buffers.
  std::size_t jobs = std::min<std::size_t>(available_processors(), 16);
  /// In place of the lock's. Its path, if it has one, is absolute.
  std::optional<std::string> base;
  /// For the manifest. Without it, an application on a parent gets its git checkout's.
  std::optional<std::string> commit;
  /// What this run writes, which no [[copy]] takes in.
  std::vector<fs::path> outputs;
  /// From a bundle, in place of making them. Their layers are in the cache.
  std::optional<ImageParts> parts;
  /// Told of layers as soon as they are made, on any thread.
  std::function<void(const Layer&)> on_layer;
};

struct BuiltImage {
  Image image;
  /// The lock, with the base and the wheels that the image really got.
  Lock installed;
  Base base;
};

/// A layer needs a wheel that is yet to be built from its source.
struct UnbuiltWheel : std::exception {};

/// Assembles the lock's image in the cache. Only what its missing layers need is fetched. `wheels`
/// are the lock's own, or as fetch_sources() leaves them. Throws UnbuiltWheel.
BuiltImage assemble_image(const Lock& lock, std::vector<LockedPackage> wheels,
                          const BuildOptions& options, const Context& context);

/// Makes those parts alone.
ImageParts make_image_parts(const Lock& lock, const BuildOptions& options, const Context& context);

}  // namespace stackpin
