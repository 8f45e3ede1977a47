#include "base/base_layer.hpp"

#include <fmt/core.h>

#include "base/mmdebstrap.hpp"
#include "oci/layer_writer.hpp"
#include "util/console.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

std::string base_layer_key(const Stack& stack, const PackageVersions& packages) {
  // Raise the number whenever the same packages would give other bytes.
  const std::string inputs =
      fmt::format("base layer 1\n{} {} {} {}", stack.base, stack.platform.name,
                  stack.uses_debian_python(), join(stack.system, " "));
  return inputs + format_versions(packages);
}

/// Engines supply these, and mmdebstrap copies the first two from the building machine.
bool belongs_to_the_host(const TarEntry& entry) {
  return entry.path == "etc/hostname" || entry.path == "etc/resolv.conf" ||
         entry.path.starts_with("dev/") || entry.type == TarEntry::Type::special;
}

Layer repack(const fs::path& tar, const Stack& stack, const Cache& cache) {
  LayerWriter writer(cache, Compression::single_member);
  PackageVersions packages;
  read_tar(tar, [&](const TarEntry& entry, const TarContent& content) {
    if (entry.path.empty() || entry.path == "." || belongs_to_the_host(entry)) {
      return;
    }
    const bool is_status = entry.path == "var/lib/dpkg/status";
    const bool names_mirror =
        entry.type == TarEntry::Type::file && entry.path.starts_with("etc/apt/sources.list");
    if (!is_status && !names_mirror) {
      writer.tar().begin(entry);
      content([&](std::string_view piece) { writer.tar().write(piece); });
      return;
    }
    std::string text;
    content([&](std::string_view piece) { text += piece; });
    if (is_status) {
      packages = parse_dpkg_status(text);
    }
    writer.tar().add(entry, names_mirror ? without_credentials(text) : text);
  });
  Layer layer = writer.finish(stack.base);
  layer.packages = std::move(packages);
  return layer;
}

Layer bootstrap(const Stack& stack, std::size_t packages, const Cache& cache) {
  say(fmt::format("bootstrapping {} ({}); later builds reuse it", stack.base,
                  count_of(packages, "Debian package")));
  const PendingFile tar(cache.scratch());
  run_bootstrap(stack, [&](std::string_view piece) { tar.file().write(piece); });
  return repack(tar.path(), stack, cache);
}

}  // namespace

Layer bootstrap_base_layer(const Lock& lock, bool must_match, const Cache& cache) {
  Stack stack = lock.stack;
  stack.system = lock.wanted_system();
  const std::string as_locked = base_layer_key(stack, lock.system);
  // What a mirror gave in place of the locked versions. Another mirror may still have them.
  const std::string as_served = as_locked + "\nserved by " + chosen_debian_mirror();
  const auto recall = [&] {
    const std::optional<Layer> locked = recall_layer(cache, as_locked);
    return locked || must_match ? locked : recall_layer(cache, as_served);
  };
  if (const std::optional<Layer> cached = recall()) {
    return *cached;
  }
  // Runs that need the same base take turns, so that only the first bootstraps it.
  const fs::path turn = cache.partial(sha256_hex(as_served));
  const File held = File::claim(turn);
  std::optional<Layer> layer = recall();
  if (!layer) {
    layer = bootstrap(stack, lock.system.size(), cache);
    remember_layer(cache, base_layer_key(stack, layer->packages), *layer);
    if (layer->packages != lock.system) {
      remember_layer(cache, as_served, *layer);
    }
  }
  fs::remove(turn);
  return *layer;
}

}  // namespace stackpin
