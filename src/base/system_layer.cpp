#include "base/system_layer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/base_facts.hpp"
#include "base/base_image.hpp"
#include "base/debian_control.hpp"
#include "base/debian_files.hpp"
#include "base/mmdebstrap.hpp"
#include "oci/layer_writer.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

constexpr const char* prelude = R"script(set -eu
command -v apt-get >/dev/null || { echo "E: the base has no apt-get" >&2; exit 1; }
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
# apt-get update succeeds even when no mirror answers, unless told.
update() { apt-get -o APT::Update::Error-Mode=any update; }
cd "$(mktemp -d /tmp/stackpin.XXXXXX)"
chmod 777 .
)script";

// Each script's arguments are packages.
constexpr const char* pin_script = R"script(update
apt-get install --simulate --no-install-recommends "$@" >simulation
set -- $(sed -n 's/^Inst \([^ ]*\) [^(]*(\([^ ]*\) .*/\1=\2/p' simulation)
[ $# = 0 ] || apt-get download "$@"
for list in $(apt-get indextargets --format '$(FILENAME)' 'Created-By: Packages'); do
  name=${list##*/}
  /usr/lib/apt/apt-helper cat-file "$list" >"${name%_Packages*}_Packages"
  cp "${list%/*}"/*Release . 2>/dev/null || true
done)script";

constexpr const char* download_script = R"(update
apt-get download "$@" || for pin; do apt-get download "$pin" || true; done)";

constexpr const char* install_files_script = R"(tar -x
apt-get install --yes --no-install-recommends --allow-downgrades \
  -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=- ./*.deb)";

constexpr const char* install_names_script = R"(update
apt-get install --yes --no-install-recommends "$@")";

Strings shell_command(const std::string& script, const Strings& arguments) {
  Strings command = {"sh", "-c", prelude + script, "sh"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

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
  layer.packages = versions_of(parse_dpkg_status(status));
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

const Engine& SystemInstaller::engine() {
  if (!m_engine) {
    m_engine = Engine::find(m_engine_name);
  }
  if (!m_image) {
    m_image = std::make_unique<TemporaryImage>(
        *m_engine, make_image(m_base, {}, {.name = "base", .platform = m_stack.platform}, {}),
        m_cache);
  }
  return *m_engine;
}

void SystemInstaller::collect(const char* script, const Strings& arguments,
                              const fs::path& folder) {
  const Engine& runner = engine();
  const PendingFile tar(m_cache.scratch());
  const ProcessResult result = runner.run_in(
      m_image->name(), Engine::flags_for_apt(),
      {.arguments = shell_command(fmt::format("{{\n{}\n}} >&2\ntar -c .", script), arguments),
       .on_output = [&](std::string_view piece) { tar.file().write(piece); }});
  if (!result.ok()) {
    throw explain_apt_failure(m_stack, result);
  }
  read_tar(tar.path(), [&](const TarEntry& entry, const TarContent& content) {
    if (entry.path.ends_with(".deb")) {
      m_cache.add_download(content);
    } else if (entry.type == TarEntry::Type::file) {
      const File file = File::open_to_append(folder / fs::path(entry.path).filename());
      content([&](std::string_view piece) { file.write(piece); });
    }
  });
}

DebianPackages SystemInstaller::pin() {
  say(fmt::format("asking the base's apt for {}", join_some(m_stack.system, 4)));
  const TemporaryFolder folder(m_cache.scratch());
  collect(pin_script, m_stack.system, folder.path());
  return find_in_lists(parse_simulation(read_file(folder.path() / "simulation")),
                       {std::string(m_stack.platform.arch), "all"}, folder.path());
}

void SystemInstaller::download(const DebianPackages& packages) {
  Strings pins;
  for (const auto& [name, package] : packages) {
    pins.push_back(name + "=" + package.version);
  }
  collect(download_script, pins, TemporaryFolder(m_cache.scratch()).path());
}

Layer SystemInstaller::install(const char* script, const Strings& arguments,
                               const std::function<void(const File&)>& feed) {
  const Engine& runner = engine();
  say(fmt::format("installing {} with {}; later builds reuse it", join_some(m_stack.system, 4),
                  runner.name()));
  const TemporaryImage after(runner);
  // The engine's clock may be a little behind.
  const std::int64_t started = std::time(nullptr) - 600;
  if (const ProcessResult result = runner.run_and_commit(
          m_image->name(), shell_command(script, arguments), feed, after.name());
      !result.ok()) {
    throw explain_apt_failure(m_stack, result);
  }
  Layer layer = repack_system_layer(save_from_engine(runner, after.name(), m_cache).layers().back(),
                                    started, m_stack, m_cache);
  // apt leaves dpkg's list alone if the base provides each package under another name.
  if (layer.packages.empty()) {
    layer.packages = versions_of(inspect_base(m_base, m_stack.python, m_cache).debian);
  }
  return layer;
}

Layer SystemInstaller::layer_from_files(const DebianPackages& packages,
                                        const std::function<void()>& fetch_files,
                                        const LayerOffers& offers) {
  const std::string key =
      system_layer_key(m_base, m_stack, {}) + "\nfiles" + format_hashes(packages);
  if (auto layer = find_layer(m_cache, key, offers)) {
    return *layer;
  }
  fetch_files();
  for (const auto& [name, package] : packages) {
    m_cache.require_intact_wheel(package.sha256, file_name_of(package));
  }
  Layer layer = install(install_files_script, {}, [&](const File& pipe) {
    TarWriter tar([&](std::string_view piece) { pipe.write(piece); });
    for (const auto& [name, package] : packages) {
      tar.add_file(package.sha256 + ".deb", m_cache.wheel(package.sha256));
    }
    tar.finish();
  });
  record_layer(m_cache, key, layer);
  return layer;
}

Layer SystemInstaller::layer_from_mirror(const PackageVersions& locked, bool must_match) {
  const std::string as_locked = system_layer_key(m_base, m_stack, locked);
  const std::string as_served = as_locked + "\nserved";
  for (const std::string& inputs : {as_locked, must_match ? as_locked : as_served}) {
    if (auto layer = recall_layer(m_cache, inputs)) {
      return *layer;
    }
  }
  Layer layer = install(install_names_script, m_stack.system, {});
  remember_layer(m_cache, system_layer_key(m_base, m_stack, layer.packages), layer);
  if (layer.packages != locked) {
    remember_layer(m_cache, as_served, layer);
  }
  return layer;
}

}  // namespace stackpin
