#pragma once

#include <functional>
#include <optional>
#include <string>

#include "oci/oci_image.hpp"

// Reads others' indexes, manifests and configurations, in OCI's and Docker's media types. Each
// function throws an Error with the cause alone: the caller knows whose they are.

namespace stackpin {

/// Gives the bytes that have a digest.
using ReadByDigest = std::function<std::string(const std::string&)>;

struct ImageChoice {
  /// Decides among several images, and is not required of a lone one.
  Platform platform = native_platform;
  /// For a layout that holds several names. Empty for any.
  std::string tag;
  /// Marks each layer whose record is sound as borrowed.
  bool to_borrow = false;
};

/// Follows `document`, an index or a manifest, to one image. Its layers' bytes are not read.
Base read_image(std::string document, const ImageChoice& choice, const ReadByDigest& read_manifest,
                const ReadByDigest& read_blob);

/// Those of an index's images. Empty for a manifest.
Strings platforms_in_index(const std::string& document);

/// A layer for each diff ID of a configuration, with nothing else filled in.
std::vector<Layer> layers_of_config(const std::string& config);

/// Such as "linux/amd64".
std::string platform_name(const Base& base);

void require_platform(const Base& base, const Platform& platform);

}  // namespace stackpin
