// What lets a GPU or a network card copy straight to a GPU. Without it, data still arrives, by a
// slower way, so these checks only warn.

#include <algorithm>
#include <set>

#include "probe/diagnosis.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

// From the PCI Express specification.
constexpr std::size_t extended_capabilities = 0x100;
constexpr unsigned acs_capability = 0xd;
constexpr unsigned redirects_requests_or_completions = 0xc;

/// Nothing where the settings cannot be read. It reads only the list of capabilities, since a
/// device at work may take a read of its other registers badly.
std::optional<bool> redirects(const std::string& configuration) {
  std::size_t at = extended_capabilities;
  // The list may be a loop.
  for (int steps = 0; at >= extended_capabilities && steps < 1024; ++steps) {
    const std::optional<std::uint32_t> header = read_register(configuration, at);
    if (!header) {
      return std::nullopt;
    }
    if ((*header & 0xffffU) == acs_capability) {
      return ((read_register(configuration, at + 4).value_or(0) >> 16U) &
              redirects_requests_or_completions) != 0;
    }
    at = (*header >> 20U) & 0xffcU;
  }
  return false;
}

/// A device's path is ".../pci0000:00/ROOT PORT/SWITCH PORT/.../DEVICE". What passes a root port
/// goes through the processor in any case.
void add_switch_ports(const std::string& device, std::set<std::string>& ports) {
  Strings steps = split(real_path(device), '/');
  const auto is_address = [](const std::string& step) {
    return std::ranges::count(step, ':') == 2;
  };
  for (steps.pop_back();
       steps.size() > 1 && is_address(steps.back()) && is_address(steps.end()[-2]);
       steps.pop_back()) {
    ports.insert(join(steps, "/"));
  }
}

Result check_acs(const std::set<std::string>& ports, const std::string& root) {
  Result result = {{.name = "acs"}};
  Strings redirecting;
  for (const std::string& port : ports) {
    const std::optional<bool> is_on = redirects(port + "/config");
    if (!is_on) {
      result.skip("the PCIe switches' settings cannot be read; that takes root, on the host");
      return result;
    }
    if (*is_on) {
      redirecting.push_back(port.substr(port.rfind('/') + 1));
    }
  }
  if (redirecting.empty()) {
    result.pass(cat("none of ", count_of(ports.size(), "switch port"), " redirects traffic"));
  } else if (contains(read_text(root + "/proc/cpuinfo").value_or(""), " hypervisor")) {
    result.skip("it is on, as a virtual machine needs it to be");
  } else {
    result.skip("it is on at " + join(redirecting, ", "));
    result.remark(
        Severity::warning,
        {"acs-enabled",
         "unless this is a virtual machine or its maker asks for it, turn it off in the BIOS, or "
         "with `setpci -s ADDRESS ECAP_ACS+0x6.w=0000`"},
        "traffic between devices is sent through the processor, at " + join(redirecting, ", "));
  }
  return result;
}

/// NCCL looks for the same three files, and then tries DMA-BUF.
Result check_peer_memory(const Host& host, const std::string& root) {
  Result result = {{.name = "peer-memory"}};
  if (exists(root + "/sys/module/nvidia_peermem/version") ||
      exists(root + "/sys/kernel/mm/memory_peers/nv_mem/version") ||
      exists(root + "/sys/kernel/mm/memory_peers/nv_mem_nc/version")) {
    result.pass("the module is loaded");
  } else if (!host.cuda.works()) {
    result.skip("no module is loaded, and CUDA cannot be asked about DMA-BUF");
  } else if (std::ranges::all_of(host.gpus(), &NvidiaGpu::has_dma_buf)) {
    result.pass("no module is loaded, and the driver offers DMA-BUF in its place");
  } else if (std::ranges::none_of(host.gpus(), &NvidiaGpu::has_gpudirect)) {
    result.skip("these GPUs have no GPUDirect RDMA");
  } else {
    result.skip("no module is loaded, and the driver does not offer DMA-BUF");
    result.remark(
        Severity::warning,
        {"no-peer-memory",
         "run `modprobe nvidia-peermem`, or use NVIDIA's open kernel module on Linux 5.12 or "
         "later"},
        result.check.detail + ", so the network's data will go through the host's memory");
  }
  return result;
}

}  // namespace

Results check_gpudirect(const Host& host, const std::string& root) {
  std::set<std::string> switch_ports;
  std::size_t devices = host.gpus().size();
  bool needs_module = false;
  for (const NvidiaGpu& gpu : host.gpus()) {
    add_switch_ports(cat(root, "/sys/bus/pci/devices/", gpu.pci_address), switch_ports);
  }
  for (const RdmaPort& port : host.network.ports) {
    if (port.is_active()) {
      add_switch_ports(port.folder + "/../../device", switch_ports);
      ++devices;
      // EFA's driver reaches the GPUs by itself.
      needs_module |= port.kind != "efa";
    }
  }
  Results results;
  if (devices > 1 && !switch_ports.empty()) {
    results.push_back(check_acs(switch_ports, root));
  }
  if (needs_module) {
    results.push_back(check_peer_memory(host, root));
  }
  return results;
}

}  // namespace stackpin::probe
