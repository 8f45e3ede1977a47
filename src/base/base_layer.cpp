#include "base/base_layer.hpp"

#include <fmt/core.h>

#include "base/debian_control.hpp"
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

/// Debian's own addresses, so that apt works in the image wherever that was built.
std::string sources_from_examples(const std::string& examples, const Stack& stack) {
  std::set<std::string> lines;
  for (const AptSource& source : parse_apt_sources(examples)) {
    if (source.suite.starts_with(stack.bootstrap_suite().value_or(""))) {
      lines.insert(fmt::format("deb {} {} main\n", source.address, source.suite));
    }
  }
  return join({lines.begin(), lines.end()}, "");
}

enum class Sources : std::uint8_t { as_used, debians_own };

Layer repack(const fs::path& tar, const Stack& stack, Sources sources, const Cache& cache) {
  LayerWriter writer(cache, Compression::single_member);
  PackageVersions packages;
  std::string examples;
  read_tar(tar, [&](const TarEntry& entry, const TarContent& content) {
    const bool is_file = entry.type == TarEntry::Type::file;
    const bool names_mirror = is_file && entry.path.starts_with("etc/apt/sources.list");
    if (entry.path.empty() || entry.path == "." || belongs_to_the_host(entry) ||
        (names_mirror && sources == Sources::debians_own)) {
      return;
    }
    const bool is_status = entry.path == "var/lib/dpkg/status";
    const bool is_example =
        is_file && entry.path.starts_with(apt_examples) && contains(entry.path, "sources");
    if (!is_status && !names_mirror && !is_example) {
      writer.tar().begin(entry);
      content([&](std::string_view piece) { writer.tar().write(piece); });
      return;
    }
    const std::string text = read_whole(entry, content);
    if (is_status) {
      packages = versions_of(parse_dpkg_status(text));
    }
    examples += is_example ? text + "\n\n" : "";
    writer.tar().add(entry, names_mirror ? without_credentials(text) : text);
  });
  if (sources == Sources::debians_own) {
    writer.tar().add({"etc/apt/sources.list"}, sources_from_examples(examples, stack));
  }
  Layer layer = writer.finish(stack.base);
  layer.packages = std::move(packages);
  return layer;
}

Layer bootstrap(const Lock& lock, Sources sources,
                const std::function<void(const ByteSink&)>& produce, const Cache& cache) {
  say(fmt::format("bootstrapping {} ({}); later builds reuse it", lock.stack.base,
                  count_of(lock.system.size(), "Debian package")));
  const PendingFile tar(cache.scratch());
  produce([&](std::string_view piece) { tar.file().write(piece); });
  return repack(tar.path(), lock.stack, sources, cache);
}

/// Runs that need the same base take turns, so that only the first makes it.
Layer recall_or_make(const std::string& key, const std::function<std::optional<Layer>()>& recall,
                     const std::function<Layer()>& make, const Cache& cache) {
  if (const std::optional<Layer> cached = recall()) {
    return *cached;
  }
  const fs::path turn = cache.partial(sha256_hex(key));
  const File held = File::claim(turn);
  try {
    const std::optional<Layer> cached = recall();
    Layer layer = cached ? *cached : make();
    fs::remove(turn);
    return layer;
  } catch (const Error&) {
    fs::remove(turn);
    throw;
  }
}

}  // namespace

Layer base_layer_from_files(const Lock& lock, const std::function<void()>& fetch_files,
                            const LayerOffers& offers, const Cache& cache) {
  // Raise the number whenever the same files would give other bytes.
  const std::string key = fmt::format("base layer 2\n{} {}{}", lock.stack.base,
                                      lock.stack.platform.name, format_hashes(lock.system));
  const auto make = [&] {
    fetch_files();
    Layer layer = bootstrap(
        lock, Sources::debians_own,
        [&](const ByteSink& sink) { bootstrap_from_files(lock, cache, sink); }, cache);
    if (const Strings changes = describe_changes(versions_of(lock.system), layer.packages);
        !changes.empty()) {
      throw Error(Exit::no,
                  "the lock's Debian files do not install as locked: " + join_some(changes, 4),
                  "`stackpin lock STACK --upgrade-system` pins them anew");
    }
    record_layer(cache, key, layer);
    return layer;
  };
  return recall_or_make(key, [&] { return find_layer(cache, key, offers); }, make, cache);
}

Layer base_layer_from_mirror(const Lock& lock, bool must_match, const Cache& cache) {
  Stack stack = lock.stack;
  stack.system = lock.wanted_system();
  const std::string as_locked = base_layer_key(stack, versions_of(lock.system));
  // What a mirror gave in place of the locked versions. Another mirror may still have them.
  const std::string as_served = as_locked + "\nserved by " + chosen_debian_mirror();
  const auto recall = [&] {
    const std::optional<Layer> locked = recall_layer(cache, as_locked);
    return locked || must_match ? locked : recall_layer(cache, as_served);
  };
  const auto make = [&] {
    Layer layer = bootstrap(
        lock, Sources::as_used, [&](const ByteSink& sink) { bootstrap_from_mirror(stack, sink); },
        cache);
    remember_layer(cache, base_layer_key(stack, layer.packages), layer);
    if (layer.packages != versions_of(lock.system)) {
      remember_layer(cache, as_served, layer);
    }
    return layer;
  };
  return recall_or_make(as_served, recall, make, cache);
}

}  // namespace stackpin
