#include <gnu/libc-version.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>

#include "probe/host.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

struct TpuModel {
  std::string_view device_id;
  const char* name;
};

// Source: the PCI identifiers by which JAX finds TPUs. Google's other devices are disks and NICs.
constexpr std::array<TpuModel, 6> tpu_models = {{{"0x0027", "v2 or v3"},
                                                 {"0x005e", "v4"},
                                                 {"0x0062", "v5p"},
                                                 {"0x0063", "v5e"},
                                                 {"0x006f", "v6e"},
                                                 {"0x0076", "7x"}}};

void read_pci_bus(const std::string& root, Machine& machine) {
  const std::string bus = root + "/sys/bus/pci/devices/";
  for (const std::string& address : list_folder(bus)) {
    const auto read = [&](const char* file) { return first_line(cat(bus, address, "/", file)); };
    const std::string vendor = read("vendor");
    const std::string nvidia_class = vendor == "0x10de" ? read("class") : "";
    if (nvidia_class.starts_with("0x03")) {
      const std::string driver = real_path(cat(bus, address, "/driver"));
      machine.nvidia_gpus_on_bus.push_back(
          {address, read("device"), contains(driver.substr(driver.rfind('/')), "vfio")});
    }
    // As NVIDIA's driver finds them. From Blackwell on, they are not on the PCI bus.
    machine.has_nvswitch |= nvidia_class.starts_with("0x0680");
    for (const TpuModel& model : tpu_models) {
      if (vendor == "0x1ae0" && read("device") == model.device_id) {
        machine.tpus.push_back({model.name, address});
      }
    }
  }
}

/// ROCm's kernel driver lists processors too, which have no target version.
void read_amd_gpus(const std::string& root, Machine& machine) {
  const std::string nodes = root + "/sys/class/kfd/kfd/topology/nodes/";
  for (const std::string& node : list_folder(nodes)) {
    const std::string properties = "\n" + read_text(cat(nodes, node, "/properties")).value_or("");
    const auto number = [&](const char* key) {
      return leading_number(after(properties, cat("\n", key, " "))).value_or(0);
    };
    const std::uint64_t target = number("gfx_target_version");
    const std::uint64_t place = number("location_id");
    if (target != 0) {
      machine.amd_gpus.push_back(
          {cat("gfx", target / 10000, hex(target / 100 % 100, 1), hex(target % 100, 1)),
           cat(hex(number("domain"), 4), ":", hex(place >> 8U, 2), ":",
               hex((place >> 3U) & 0x1fU, 2), ".", place & 7U)});
    }
  }
}

/// Slurm, PBS, LSF, Grid Engine, HTCondor and Flux give a job only its own GPUs. So do Kubernetes
/// and NVIDIA's runtime, to a container that has the host's files mounted.
bool is_in_allocation() {
  constexpr std::array marks = {"SLURM_JOB_ID",
                                "PBS_JOBID",
                                "LSB_JOBID",
                                "SGE_JOB_SPOOL_DIR",
                                "_CONDOR_SLOT",
                                "FLUX_JOB_ID",
                                "KUBERNETES_SERVICE_HOST",
                                "NVIDIA_VISIBLE_DEVICES"};
  return std::ranges::any_of(marks, [](const char* name) { return variable(name).has_value(); });
}

std::string module_version(const std::string& root) {
  // The open and the closed module word this line differently.
  for (const std::string& word : split(first_line(root + "/proc/driver/nvidia/version"), ' ')) {
    if (is_driver_version(word)) {
      return word;
    }
  }
  const std::string version = first_line(root + "/sys/module/nvidia/version");
  return is_driver_version(version) ? version : "";
}

}  // namespace

bool is_driver_version(std::string_view text) {
  return leading_number(text).value_or(0) >= 100 && contains(text, ".");
}

Machine read_machine(const std::string& root) {
  utsname system = {};
  uname(&system);
  Machine machine = {.name = system.nodename,
                     .architecture = system.machine,
                     .kernel = system.release,
                     .glibc = gnu_get_libc_version(),
                     .module = module_version(root),
                     .has_nouveau = exists(root + "/sys/module/nouveau")};
  machine.in_container = exists(root + "/.dockerenv") || exists(root + "/run/.containerenv") ||
                         exists(root + "/.singularity.d") ||
                         (root.empty() && variable("KUBERNETES_SERVICE_HOST"));
  machine.has_every_device = !machine.in_container && !is_in_allocation() &&
                             first_line(root + "/proc/1/comm") == "systemd";
  // A tmpfs with no limit has no blocks.
  struct statvfs space = {};
  if (statvfs((root + "/dev/shm").c_str(), &space) == 0 && space.f_blocks != 0) {
    machine.shared_memory_bytes = space.f_blocks * space.f_frsize;
  }
  read_pci_bus(root, machine);
  read_amd_gpus(root, machine);
  return machine;
}

}  // namespace stackpin::probe
