#include <algorithm>
#include <bit>

#include "probe/diagnosis.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

/// Instances of one GPU count once.
std::size_t count_physical(const std::vector<NvidiaGpu>& gpus) {
  return static_cast<std::size_t>(std::ranges::count_if(gpus, [&](const NvidiaGpu& gpu) {
    return !gpu.mig || &*std::ranges::find(gpus, gpu.pci_address, &NvidiaGpu::pci_address) == &gpu;
  }));
}

void note_other_instances(const Host& host, Result& result) {
  const auto seen = std::ranges::count_if(host.cuda.gpus, &NvidiaGpu::mig);
  std::ptrdiff_t all = 0;
  for (const NvidiaGpu& whole : host.nvml.gpus) {
    all += std::ssize(whole.instances);
  }
  if (seen < all) {
    result.remark(Severity::note,
                  {"hidden-devices",
                   "to check another, name it in CUDA_VISIBLE_DEVICES; `nvidia-smi -L` lists them"},
                  cat("CUDA sees ", seen, " of ", all, " MIG instances"));
  }
}

void compare_cuda_with_nvml(const Host& host, Result& result) {
  const std::size_t seen = count_physical(host.cuda.gpus);
  if (seen >= host.nvml.gpus.size()) {
    return;
  }
  const std::string message = cat("CUDA sees ", seen, " of ", host.nvml.gpus.size(), " GPUs");
  const Trouble hidden = {"hidden-devices", "only the GPUs that CUDA sees were checked"};
  if (const auto visible = variable("CUDA_VISIBLE_DEVICES")) {
    result.remark(Severity::note, hidden,
                  cat(message, "; CUDA_VISIBLE_DEVICES is '", *visible, "'"));
  } else if (std::ranges::any_of(host.nvml.gpus, &NvidiaGpu::mig)) {
    result.remark(Severity::warning, hidden, message + "; MIG mode is on");
  } else {
    result.fail({"gpu-missing", "look for NVRM in `dmesg`, and reset the GPUs"},
                message + ", and nothing hides the rest");
  }
}

/// A GPU of another model may be one for the display, which this driver does not serve.
bool has_listed_twin(const Host& host, const BusGpu& gpu) {
  return std::ranges::any_of(host.machine.nvidia_gpus_on_bus, [&](const BusGpu& other) {
    return other.device_id == gpu.device_id && host.lists(other.pci_address);
  });
}

void compare_driver_with_bus(const Host& host, Result& result) {
  const std::vector<BusGpu>& on_bus = host.machine.nvidia_gpus_on_bus;
  // Those that NVML has lost are reported as such.
  if (host.nvml.status != 0 || !host.nvml.mishap.empty() ||
      host.nvml.gpus.size() + host.nvml.lost.size() >= on_bus.size()) {
    return;
  }
  const bool all_are_ours = host.machine.has_every_device && host.nvml.withheld == 0;
  Strings missing;
  Strings elsewhere;
  for (const BusGpu& gpu : on_bus) {
    if (!host.lists(gpu.pci_address)) {
      const bool is_missing = all_are_ours && !gpu.passed_through && has_listed_twin(host, gpu);
      (is_missing ? missing : elsewhere).push_back(gpu.pci_address);
    }
  }
  const auto describe = [&](const Strings& addresses) {
    return cat("the driver does not list ", addresses.size(), " of the ", on_bus.size(),
               " NVIDIA GPUs on the PCI bus: ", join(addresses, ", "));
  };
  if (!missing.empty()) {
    result.fail({"gpu-missing",
                 "look for NVRM in `dmesg`, and reboot; if it recurs, have the GPU reseated"},
                describe(missing));
  }
  if (!elsewhere.empty()) {
    result.remark(Severity::warning,
                  {"hidden-devices",
                   "another job, container or virtual machine may have them; if not, look for NVRM "
                   "in `dmesg`"},
                  describe(elsewhere));
  }
}

/// A GPU may be missing from the bus too. Boards with switches, and the parts into which
/// hypervisors divide them, have a power of two.
void count_gpus_of_board(const Host& host, Result& result) {
  const std::vector<BusGpu>& on_bus = host.machine.nvidia_gpus_on_bus;
  std::size_t most = 0;
  for (const BusGpu& gpu : on_bus) {
    most = std::max(most, static_cast<std::size_t>(
                              std::ranges::count(on_bus, gpu.device_id, &BusGpu::device_id)));
  }
  if (host.machine.has_nvswitch && std::popcount(most) > 1) {
    result.fail(
        {"gpu-missing", "switch the host off and on; if it recurs, have the board examined"},
        cat("the PCI bus has ", most, " GPUs, where a board with NVSwitches has ",
            std::bit_ceil(most)));
  }
}

}  // namespace

void account_for_gpus(const Host& host, Result& result) {
  compare_cuda_with_nvml(host, result);
  note_other_instances(host, result);
  count_gpus_of_board(host, result);
  compare_driver_with_bus(host, result);
}

}  // namespace stackpin::probe
