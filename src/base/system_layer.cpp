#include "base/system_layer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/base_facts.hpp"
#include "base/base_image.hpp"
#include "base/mmdebstrap.hpp"
#include "oci/layer_writer.hpp"
#include "registry/output.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

// The packages are its arguments. apt-get update succeeds even when no mirror answers, unless told.
constexpr const char* script = R"(set -eu
command -v apt-get >/dev/null || { echo "E: the base has no apt-get" >&2; exit 1; }
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
apt-get -o APT::Update::Error-Mode=any update
apt-get install --yes --no-install-recommends "$@")";

std::string system_layer_key(const Base& base, const Stack& stack,
                             const PackageVersions& packages) {
  // Raise the number whenever the same packages would give other bytes.
  const std::string inputs =
      fmt::format("system layer 1\n{} {}", digest_of(base.config), join(stack.system, " "));
  return inputs + format_versions(packages);
}

/// Logs and caches, which differ from run to run, and what the engine adds.
bool is_incidental(const TarEntry& entry) {
  const auto is_below = [&](std::string_view folder) { return entry.path.starts_with(folder); };
  const bool is_file = entry.type == TarEntry::Type::file;
  return entry.type == TarEntry::Type::special || entry.path.empty() || entry.path == "." ||
         std::ranges::any_of(Strings{"tmp/", "run/", "dev/", "proc/", "sys/", "var/lib/apt/lists/",
                                     "var/cache/apt/", "var/cache/ldconfig/"},
                             is_below) ||
         (is_file &&
          (is_below("var/log/") || (is_below("var/") && entry.path.ends_with("-old")))) ||
         entry.path == "etc/hostname" || entry.path == "etc/hosts" ||
         entry.path == "etc/resolv.conf";
}

Layer repack_system_layer(const fs::path& tar, std::int64_t started, const Stack& stack,
                          const Cache& cache) {
  LayerWriter writer(cache, Compression::single_member);
  std::string status;
  read_tar(tar, [&](TarEntry entry, const TarContent& content) {
    if (is_incidental(entry)) {
      return;
    }
    // Packages' own files keep their times, which bytecode refers to.
    entry.time =
        entry.time >= started || entry.type != TarEntry::Type::file ? paths::file_time : entry.time;
    writer.tar().begin(entry);
    content([&](std::string_view piece) {
      writer.tar().write(piece);
      status += entry.path == "var/lib/dpkg/status" ? piece : "";
    });
  });
  Layer layer = writer.finish("apt-get install " + join(stack.system, " "));
  layer.packages = parse_dpkg_status(status);
  return layer;
}

Error explain_apt_failure(const Stack& stack, const ProcessResult& result) {
  const std::string cause = last_lines(without_credentials(result.out + "\n" + result.err), 8);
  const std::string message =
      fmt::format("cannot install the system packages on {}:\n{}", stack.base, cause);
  if (is_refusal_of_apt(cause) || contains(cause, "has no apt-get")) {
    return {Exit::no, message, "check the names under `system` against that base, or use `conda`"};
  }
  return {Exit::undetermined, message,
          "a container of the base must be able to run here, and to reach its mirror"};
}

}  // namespace

Layer system_layer(const Base& base, const Stack& stack, const PackageVersions& locked,
                   bool must_match, const std::string& engine_name, const Cache& cache) {
  const std::string as_locked = system_layer_key(base, stack, locked);
  const std::string as_served = as_locked + "\nserved";
  for (const std::string& inputs : {as_locked, must_match ? as_locked : as_served}) {
    if (auto layer = recall_layer(cache, inputs)) {
      return *layer;
    }
  }
  const Engine engine = Engine::find(engine_name);
  say(fmt::format("installing {} with {}; later builds reuse it", join_some(stack.system, 4),
                  engine.name()));
  const TemporaryImage before(
      engine, make_image(base, {}, {.name = "base", .platform = stack.platform}, {}), cache);
  const TemporaryImage after(engine);
  Strings command = {"sh", "-c", script, "sh"};
  command.insert(command.end(), stack.system.begin(), stack.system.end());
  // The engine's clock may be a little behind.
  const std::int64_t started = std::time(nullptr) - 600;
  if (const ProcessResult result = engine.run_and_commit(before.name(), command, after.name());
      !result.ok()) {
    throw explain_apt_failure(stack, result);
  }
  Layer layer = repack_system_layer(save_from_engine(engine, after.name(), cache).layers().back(),
                                    started, stack, cache);
  // apt leaves dpkg's list alone if the base provides each package under another name.
  if (layer.packages.empty()) {
    layer.packages = inspect_base(base, stack.python, cache).debian;
  }
  remember_layer(cache, system_layer_key(base, stack, layer.packages), layer);
  if (layer.packages != locked) {
    remember_layer(cache, as_served, layer);
  }
  return layer;
}

}  // namespace stackpin
