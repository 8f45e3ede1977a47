#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/engine.hpp"
#include "oci/oci_image.hpp"
#include "oci/saved_image.hpp"

// Others' images as bases: from a registry, an archive or the engine.

namespace stackpin {

struct BaseRequest {
  /// As a stack file spells it.
  std::string reference;
  /// Where a relative path starts.
  fs::path folder;
  Platform platform;
  /// What the lock says it is. Any other image is refused.
  std::optional<BaseFacts> pin;
  /// See Engine::find().
  std::string engine;
};

/// A pinned base that the cache knows needs no network, archive or engine.
Base open_base(const BaseRequest& request, const Cache& cache);

/// The engine's image, unpacked for as long as the result lives.
SavedImage save_from_engine(const Engine& engine, const std::string& name, const Cache& cache);

}  // namespace stackpin
