#pragma once

#include <string>
#include <vector>

#include "oci/layer.hpp"

namespace stackpin {

/// What an image starts from.
struct Base {
  /// The configuration of someone's image. Empty for a bootstrapped base.
  std::string config;
  /// That image's layers, and then any of ours.
  std::vector<Layer> layers;
  /// Of the manifest, where a registry served it.
  std::string digest;
  /// The images on it leave out their layers' records, as those of 0.2.0's bundles did.
  bool is_without_records = false;

  /// How many of the layers are that image's.
  [[nodiscard]] std::size_t foreign_layers() const;
};

/// An OCI image for one platform.
struct Image {
  Platform platform;
  std::vector<Layer> layers;
  std::string config;
  std::string manifest;

  /// The layers' compressed bytes.
  [[nodiscard]] std::uint64_t size() const;
};

/// What one name stands for: an image, or an index of one for each platform.
struct ImageSet {
  std::vector<Image> images;

  /// The one image's manifest, or the index.
  [[nodiscard]] std::string document() const;
  [[nodiscard]] const char* media_type() const;
  [[nodiscard]] std::string digest() const;

  [[nodiscard]] std::vector<Layer> layers() const;

  /// That of this machine's processor if there is one, or else the first.
  [[nodiscard]] const Image& native() const;
};

/// Before a layer's description, in an image's history.
inline constexpr std::string_view history_prefix = "stackpin: ";

struct ImageVariable {
  std::string name;
  std::string value;
  /// Whether it is a search path, with the value going before what the base has.
  bool prepends = false;
};

/// Puts `layers` on the base. Nothing about the machine or the moment goes in. The creation time
/// is SOURCE_DATE_EPOCH, or else the time of the files.
Image make_image(const Base& base, const std::vector<Layer>& layers, const Stack& stack,
                 const std::vector<ImageVariable>& variables);

/// A variable that the base's configuration sets, or nothing.
std::string variable_of(const Base& base, const std::string& name);

std::string user_of(const Base& base);
bool has_entrypoint(const Base& base);

}  // namespace stackpin
