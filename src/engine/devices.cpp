#include "engine/devices.hpp"

#include <sys/stat.h>

#include <array>
#include <set>

namespace stackpin {
namespace {

// SELinux would keep a container from the device files.
constexpr const char* no_labels = "--security-opt=label=disable";

Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<Strings> nvidia_flags(bool is_podman) {
  if (is_podman) {
    return {{"--device", "nvidia.com/gpu=all", no_labels}};
  }
  // Docker's seccomp profile allows get_mempolicy only with it, and NCCL 2.24 to 2.26.4 need that.
  const char* numa = "--cap-add=SYS_NICE";
  return {{"--gpus", "all", numa},
          {"--device", "nvidia.com/gpu=all", numa},
          {"--runtime=nvidia", "--env", "NVIDIA_VISIBLE_DEVICES=all", numa}};
}

/// For an image whose user is not root. By number, since its group names are not the host's.
Strings amd_group_flags(const fs::path& dev) {
  std::vector<fs::path> files = {dev / "kfd"};
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(dev / "dri", absent)) {
    files.push_back(entry.path());
  }
  std::set<gid_t> groups;
  for (const fs::path& file : files) {
    struct stat status = {};
    if (stat(file.c_str(), &status) == 0 && !S_ISDIR(status.st_mode)) {
      groups.insert(status.st_gid);
    }
  }
  Strings flags;
  for (const gid_t group : groups) {
    flags.push_back("--group-add=" + std::to_string(group));
  }
  return flags;
}

std::vector<Strings> amd_flags(bool is_podman, const fs::path& dev) {
  const Strings files = {"--device", "/dev/kfd", "--device", "/dev/dri"};
  const Strings cdi = {"--device", "amd.com/gpu=all"};
  if (!is_podman) {
    return {files + amd_group_flags(dev), cdi + amd_group_flags(dev)};
  }
  // Without root, the user's own groups open the devices. Only the crun runtime can keep them.
  const Strings own_groups = {"--group-add=keep-groups", no_labels};
  return {files + own_groups, files + amd_group_flags(dev) + Strings{no_labels}, cdi + own_groups};
}

/// libtpu learns the machine's topology from the host's network or, told not to, from these
/// variables. An engine passes on those that are set.
std::vector<Strings> tpu_flags() {
  Strings flags = {"--privileged", "--ulimit", "memlock=-1:-1"};
  for (const char* name : {"TPU_ACCELERATOR_TYPE", "TPU_CHIPS_PER_HOST_BOUNDS", "TPU_HOST_BOUNDS",
                           "TPU_WORKER_HOSTNAMES", "TPU_WORKER_ID"}) {
    flags.insert(flags.end(), {"--env", name});
  }
  return {flags + Strings{"--network=host"}, flags + Strings{"--env", "TPU_SKIP_MDS_QUERY=1"}};
}

}  // namespace

const char* name_of(Accelerator accelerator) {
  constexpr std::array names = {"nvidia", "amd", "tpu"};
  return names.at(static_cast<std::size_t>(accelerator));
}

const char* title_of(Accelerator accelerator) {
  constexpr std::array titles = {"NVIDIA GPU", "AMD GPU", "TPU"};
  return titles.at(static_cast<std::size_t>(accelerator));
}

std::vector<Strings> device_flag_choices(const std::string& engine, Accelerator accelerator,
                                         const fs::path& dev) {
  const bool is_podman = engine == "podman";
  if (accelerator == Accelerator::nvidia) {
    return nvidia_flags(is_podman);
  }
  return accelerator == Accelerator::amd ? amd_flags(is_podman, dev) : tpu_flags();
}

}  // namespace stackpin
