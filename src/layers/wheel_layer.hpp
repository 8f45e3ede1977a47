#pragma once

#include <optional>

#include "layers/install_place.hpp"
#include "layers/layer_plan.hpp"
#include "layers/offered_parts.hpp"
#include "oci/layer_writer.hpp"
#include "util/console.hpp"

namespace stackpin {

/// The layer of some wheels. It depends on nothing but the wheels and their place.
class WheelLayerBuilder {
 public:
  WheelLayerBuilder(const InstallPlace& place, Compression compression, LayerOffers offers,
                    const Cache& cache)
      : m_place(place), m_compression(compression), m_offers(std::move(offers)), m_cache(cache) {}

  /// In the cache, or among the offers.
  [[nodiscard]] std::optional<Layer> find(const WheelGroup& wheels) const;

  /// For those wheels that the cache lacks.
  [[nodiscard]] OfferedParts offered_parts(const WheelGroup& wheels) const;

  /// Those of `wheels` that build() needs in the cache.
  [[nodiscard]] WheelGroup needed(const WheelGroup& wheels, const OfferedParts& parts) const;

  Layer build(const WheelGroup& wheels, const OfferedParts& parts, Progress& progress) const;

 private:
  [[nodiscard]] std::string inputs_of(const WheelGroup& wheels) const;

  const InstallPlace& m_place;
  Compression m_compression;
  LayerOffers m_offers;
  const Cache& m_cache;
};

/// Says which wheel an error is about, and whether the wheel or our copy of it is at fault.
Error wheel_error(const LockedPackage& wheel, const Error& error, const Cache& cache);

}  // namespace stackpin
