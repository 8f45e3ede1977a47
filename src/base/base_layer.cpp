#include "base/base_layer.hpp"

#include <fmt/core.h>

#include "base/mmdebstrap.hpp"
#include "oci/layer_writer.hpp"
#include "util/console.hpp"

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

}  // namespace

Layer bootstrap_base_layer(const Lock& lock, bool must_match, const Cache& cache) {
  const std::string as_locked = base_layer_key(lock.stack, lock.system);
  // What a mirror gave in place of the locked versions. Another mirror may still have them.
  const std::string as_served = as_locked + "\nserved by " + chosen_debian_mirror();
  for (const std::string& inputs : {as_locked, must_match ? as_locked : as_served}) {
    if (auto layer = recall_layer(cache, inputs)) {
      return *layer;
    }
  }
  say(fmt::format("bootstrapping {} ({}); later builds reuse it", lock.stack.base,
                  count_of(lock.system.size(), "Debian package")));
  const PendingFile tar(cache.scratch());
  run_bootstrap(lock.stack, [&](std::string_view piece) { tar.file().write(piece); });
  Layer layer = repack(tar.path(), lock.stack, cache);
  remember_layer(cache, base_layer_key(lock.stack, layer.packages), layer);
  if (layer.packages != lock.system) {
    remember_layer(cache, as_served, layer);
  }
  return layer;
}

}  // namespace stackpin
