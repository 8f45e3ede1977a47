#pragma once

#include "registry/output.hpp"

namespace stackpin {

/// The images that a build may take layers from.
struct CacheImages {
  /// The names that it is pushed to, of which any may be new.
  ImageNames replaced;
  /// Those of --cache-from.
  std::vector<ImageReference> named;
};

/// Offers their layers of one format whose records are sound, and whose bytes the registry has.
/// An image that cannot be read offers none. Empty if there is no image.
LayerOffers offers_of(const CacheImages& images, const Platform& platform,
                      const std::string& format, const Cache& cache);

}  // namespace stackpin
