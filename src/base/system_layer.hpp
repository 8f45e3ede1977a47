#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "oci/oci_image.hpp"
#include "registry/output.hpp"

namespace stackpin {

/// Adds a stack's `system` packages to someone's image, with that image's own apt in a container.
/// The image goes into the engine only when that is first needed.
class SystemInstaller {
 public:
  /// See Engine::find() for `engine`.
  SystemInstaller(Base base, Stack stack, std::string engine, const Cache& cache)
      : m_base(std::move(base)),
        m_stack(std::move(stack)),
        m_engine_name(std::move(engine)),
        m_cache(cache) {}

  /// The files that apt would install today. They are brought into the cache.
  DebianPackages pin();

  /// Brings into the cache those of `packages` that the base's mirrors still have.
  void download(const DebianPackages& packages);

  /// The layer of exactly these files, from the cache or made now. `fetch_files` is called first,
  /// if they are needed.
  Layer layer_from_files(const DebianPackages& packages, const std::function<void()>& fetch_files,
                         const LayerOffers& offers = {});

  /// The same by the packages' names. `locked` is what the base is to hold then, or empty where no
  /// lock says. The layer's packages may differ from it, and with `must_match` such a layer is
  /// never taken from the cache.
  Layer layer_from_mirror(const PackageVersions& locked, bool must_match);

 private:
  const Engine& engine();
  /// Runs a script that fills a folder. Its .deb files go to the cache, and the rest to `folder`.
  void collect(const char* script, const Strings& arguments, const fs::path& folder);
  Layer install(const char* script, const Strings& arguments,
                const std::function<void(const File&)>& feed);

  Base m_base;
  Stack m_stack;
  std::string m_engine_name;
  const Cache& m_cache;
  std::optional<Engine> m_engine;
  std::unique_ptr<TemporaryImage> m_image;
};

}  // namespace stackpin
