#pragma once

#include <optional>

#include "layers/install_place.hpp"
#include "layers/layer_plan.hpp"
#include "layers/offered_parts.hpp"
#include "layers/python_runtime.hpp"
#include "oci/layer_writer.hpp"
#include "util/priority_semaphore.hpp"

namespace stackpin {

/// Makes layers of .pyc files. Each wheel's are compiled once, and cached as a zip file, which is
/// spliced into a layer as a wheel is. So changing one wheel compiles one.
class BytecodeBuilder {
 public:
  BytecodeBuilder(PythonRuntime& python, const InstallPlace& place, Compression compression,
                  LayerOffers offers, const Cache& cache)
      : m_python(python),
        m_place(place),
        m_compression(compression),
        m_offers(std::move(offers)),
        m_cache(cache) {}

  /// In the cache, or among the offers.
  [[nodiscard]] std::optional<Layer> find(const WheelGroup& wheels) const;

  /// For those wheels whose bytecode the cache lacks.
  [[nodiscard]] OfferedParts offered_parts(const WheelGroup& wheels) const;

  /// Those of `wheels` that build() needs in the cache.
  [[nodiscard]] WheelGroup needed(const WheelGroup& wheels, const OfferedParts& parts) const;

  /// Each run of the compiler passes `processors` at `rank`.
  Layer build(const WheelGroup& wheels, const OfferedParts& parts, PrioritySemaphore& processors,
              std::size_t rank) const;

 private:
  [[nodiscard]] std::string inputs_of(const std::string& kind, const WheelGroup& wheels) const;
  [[nodiscard]] std::string inputs_of_layer(const WheelGroup& wheels) const;
  Layer compile(const LockedPackage& package, PrioritySemaphore& processors,
                std::size_t rank) const;

  PythonRuntime& m_python;
  const InstallPlace& m_place;
  Compression m_compression;
  LayerOffers m_offers;
  const Cache& m_cache;
};

/// A .pyc file that holds for its source once that has the time of an image's files.
std::string with_time_of_image(std::string bytecode);

}  // namespace stackpin
