#include "layers/cluster_layer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/json.hpp"
#include "layers/environment.hpp"
#include "layers/forwarding_library.hpp"
#include "layers/plugin_archive.hpp"
#include "model/fabric.hpp"
#include "oci/file_tree.hpp"
#include "oci/folders.hpp"

namespace stackpin {
namespace {

// The operator makes one key for a job, and mounts it in a folder that nothing can write to.
constexpr const char* client_settings = R"(StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
)";

constexpr const char* server_settings = R"(HostKey /root/.ssh/id_rsa
AuthorizedKeysFile .ssh/authorized_keys
AuthenticationMethods publickey
StrictModes no
PidFile none
)";

constexpr const char* server_script = R"sh(#!/bin/sh
# Starts conda-forge's sshd with what it needs in a container.
set -eu
if [ "$(id -u)" = 0 ] && ! id sshd >/dev/null 2>&1; then
  echo 'sshd:*:65534:65534::/var/empty:/bin/false' >>/etc/passwd
fi
# A command over ssh would otherwise lose the image's variables.
_set=
for _name in {names}; do
  if _value=$(printenv "$_name"); then
    _set="$_set \"$_name=$(printf %s "$_value" | sed 's/[\\"]/\\&/g')\""
  fi
done
exec {conda}/bin/sshd "$@" ${{_set:+-o "SetEnv$_set"}}
)sh";

Strings variable_names(const Lock& lock) {
  Strings names = {"LD_LIBRARY_PATH"};
  for (const ImageVariable& variable : image_variables(lock)) {
    if (variable.name != names[0]) {
      names.push_back(variable.name);
    }
  }
  return names;
}

void add_ssh(const Lock& lock, const Folders& folders, FileTree& tree) {
  tree.add_file(paths::conda + "/etc/ssh_config", client_settings);
  tree.add_file(paths::conda + "/etc/sshd_config", server_settings);
  tree.add_folder(follow_links(folders, "/var/empty"));
  tree.add_file(follow_links(folders, "/usr/sbin") + "/sshd",
                fmt::format(server_script, fmt::arg("conda", paths::conda),
                            fmt::arg("names", join(variable_names(lock), " "))),
                true);
}

/// Where the lock's wheel has the CUDA runtime. Empty without one.
std::string cuda_runtime(const Lock& lock) {
  const LockedPackage* wheel = find_nvidia_wheel(lock.packages, "nvidia-cuda-runtime");
  if (wheel == nullptr) {
    return "";
  }
  const std::uint64_t major = Version::parse_prefix(wheel->version).value_or(Version()).part(0);
  // With Python's version in it, since a Dockerfile's environment has only that folder.
  return fmt::format("{}/lib/python{}/site-packages/nvidia/{}/lib/libcudart.so.{}", paths::venv,
                     lock.stack.python.str(),
                     major < 13 ? "cuda_runtime" : fmt::format("cu{}", major), major);
}

/// The folder in which a build looks for its topology files, if that is one that we may fill.
std::string topology_folder(const std::string& library) {
  constexpr std::string_view ending = "/share/aws-ofi-nccl/xml";
  const std::size_t end = library.find(ending);
  if (end == std::string::npos) {
    return "";
  }
  const std::size_t start = library.rfind('\0', end) + 1;
  const std::string folder = library.substr(start, end + ending.size() - start);
  const bool is_usual = folder.starts_with("/opt/") || folder.starts_with("/usr/");
  return is_usual && is_word(folder, "/._-") &&
                 fs::path(folder).lexically_normal().string() == folder
             ? folder
             : "";
}

void add_plugin(const Lock& lock, const FabricPlugin& plugin, const fs::path& archive,
                const Folders& folders, FileTree& tree) {
  const std::vector<PluginBuild> builds = read_plugin_builds(archive);
  const auto build = std::ranges::find(builds, plugin.member, &PluginBuild::member);
  if (build == builds.end()) {
    throw Error(Exit::no, "the plug-in's archive has no " + plugin.member, "lock again");
  }
  tree.add_file(paths::fabric_plugin, build->library, true);
  if (const std::string folder = topology_folder(build->library); !folder.empty()) {
    for (const auto& [name, content] : build->topologies) {
      tree.add_file(fmt::format("{}/{}", follow_links(folders, folder), name), content);
    }
  }

  Strings libraries;
  for (const auto& [soname, versions] : plugin.needs) {
    if (conda_package_with(soname) && is_word(soname, "._-+")) {
      libraries.push_back(fmt::format("{}/lib/{}", paths::conda, soname));
    }
  }
  // After conda-forge's libraries, so that it finds those that it needs already loaded.
  if (brings_libfabric(plugin)) {
    libraries.push_back(fs::path(paths::fabric_plugin).replace_filename("libfabric.so.1"));
    tree.add_file(libraries.back(), build->libfabric, true);
  }
  libraries.push_back(paths::fabric_plugin);
  tree.add_file(paths::fabric_links + "/libnccl-net.so",
                forwarding_library(libraries, lock.stack.platform), true);
  // For NCCL_NET_PLUGIN=ofi, and for the tuner, which is in the same library.
  for (const char* name : {"libnccl-net-ofi.so", "libnccl-tuner-ofi.so", "libnccl-ofi-tuner.so"}) {
    tree.add_link(fmt::format("{}/{}", paths::fabric_links, name), "libnccl-net.so");
  }
  // AWS's builds open it with no version in its name, which no wheel has.
  if (const fs::path runtime = cuda_runtime(lock); !runtime.empty()) {
    for (const std::string& name : {runtime.stem().string(), runtime.filename().string()}) {
      tree.add_link(fmt::format("{}/{}", paths::fabric_links, name), runtime);
    }
  }
}

}  // namespace

Layer build_cluster_layer(const Lock& lock, const std::function<fs::path()>& get_archive,
                          const LayerOffers& offers, const Cache& cache) {
  Folders folders = folders_of(lock);
  folders["/opt"].link.clear();
  const FabricPlugin plugin = lock.fabric.value_or(FabricPlugin());
  // Raise the number whenever the same inputs would give other bytes.
  const std::string inputs =
      fmt::format("cluster layer 2\n{} {} {}\n{} {} {} {}\n{}", lock.stack.platform.name,
                  lock.stack.mpi, join(variable_names(lock), " "), plugin.sha256, plugin.member,
                  brings_libfabric(plugin), cuda_runtime(lock), folders_to_json(folders).dump());
  if (auto layer = find_layer(cache, inputs, offers)) {
    return *layer;
  }
  FileTree tree;
  Strings parts;
  if (lock.fabric) {
    add_plugin(lock, plugin, get_archive(), folders, tree);
    parts.emplace_back("NCCL's plug-in for EFA");
  }
  if (lock.stack.mpi) {
    add_ssh(lock, folders, tree);
    parts.emplace_back("ssh for MPI");
  }
  tree.restate_folders(folders);
  Layer layer = tree.to_layer(join(parts, ", and "), cache);
  record_layer(cache, inputs, layer);
  return layer;
}

}  // namespace stackpin
