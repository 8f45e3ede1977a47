#pragma once

#include "oci/oci_image.hpp"

namespace stackpin {

struct BaseContent {
  BaseFacts facts;
  /// Empty for a base without dpkg.
  DebianPackages debian;
};

/// Reads a base's layers without running them, or recalls what was once read.
BaseContent inspect_base(const Base& base, const Version& python, const Cache& cache);

/// The folders of a bootstrapped base, which no lock records.
Folders read_folders(const Layer& layer, const Cache& cache);

/// A warning for each of the base's own packages and environments that go unused.
std::vector<Finding> hidden_by_the_image(const BaseFacts& base);

/// The folders in which an image's loader may find libraries, the likeliest first.
Strings library_folders(const Platform& platform);

}  // namespace stackpin
