#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/engine.hpp"
#include "model/image_reference.hpp"
#include "oci/oci_image.hpp"

namespace stackpin {

/// Each has a tag, and no digest.
using ImageNames = std::vector<ImageReference>;

/// Where an image is written: `oci:DIR` or `tar:FILE`.
struct Output {
  enum class Format : std::uint8_t { oci, tar };

  Format format;
  fs::path path;

  /// Also refuses a place that cannot take an image, so that this is known before the build.
  static Output parse(std::string_view text);

  /// A layout keeps the images that it holds under other names.
  void write(const ImageSet& set, const ImageNames& names, const Cache& cache) const;
};

/// Loads an image, and gives how many bytes of layers that took: those that the engine has under
/// the same lower layers are not sent.
std::uint64_t load_image(const Engine& engine, const Image& image, const ImageNames& names,
                         const Cache& cache);

/// The digest of the manifest of an image that was loaded through this cache. Empty for any other.
std::string digest_of_loaded(const std::string& id, const Cache& cache);

/// An image that is in the engine for as long as this lives.
class TemporaryImage {
 public:
  /// Reserves a name, for an image that the engine is to make.
  explicit TemporaryImage(const Engine& engine);
  TemporaryImage(const Engine& engine, const Image& image, const Cache& cache);
  TemporaryImage(const TemporaryImage&) = delete;
  TemporaryImage& operator=(const TemporaryImage&) = delete;
  ~TemporaryImage();

  [[nodiscard]] const std::string& name() const { return m_name; }

 private:
  const Engine& m_engine;
  std::string m_name;
};

}  // namespace stackpin
