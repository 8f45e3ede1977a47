#include "report/html_host.hpp"

namespace stackpin::html {
namespace {

const char* yes_or_no(const std::optional<bool>& flag) {
  if (!flag) {
    return "";
  }
  return *flag ? "yes" : "no";
}

std::string size_if_known(const std::optional<std::uint64_t>& bytes) {
  return bytes ? human_size(*bytes) : "";
}

std::vector<Strings> tabulate(const std::vector<Host::NvidiaDevice>& gpus) {
  std::vector<Strings> rows = {{"GPU", "Model", "Capability", "Memory", "PCI address", "MIG"}};
  for (const Host::NvidiaDevice& gpu : gpus) {
    rows.push_back({gpu.device, gpu.name, gpu.capability, size_if_known(gpu.memory_bytes),
                    gpu.pci_address, yes_or_no(gpu.mig)});
  }
  return rows;
}

std::vector<Strings> tabulate(const std::vector<Host::PciDevice>& devices,
                              const std::string& title) {
  std::vector<Strings> rows = {Strings{title, "PCI address"}};
  for (const Host::PciDevice& device : devices) {
    rows.push_back({device.kind, device.pci_address});
  }
  return rows;
}

std::vector<Strings> tabulate(const std::vector<Host::RdmaPort>& ports) {
  std::vector<Strings> rows = {{"Port", "Kind", "State", "Rate"}};
  for (const Host::RdmaPort& port : ports) {
    rows.push_back({port.name, port.kind, port.state, port.rate});
  }
  return rows;
}

}  // namespace

HostDescription describe_host(const Host& host) {
  const Host::Network network = host.network.value_or(Host::Network());
  return {.facts = {{"Name", host.name},
                    {"Processor", host.machine},
                    {"Kernel", host.kernel},
                    {"glibc", host.glibc},
                    {"Driver", host.driver.value_or("")},
                    {"CUDA", host.cuda},
                    {"In a container", yes_or_no(host.in_container)},
                    {"Shared memory", size_if_known(host.shared_memory_bytes)},
                    {"libcuda", host.libcuda},
                    {"libfabric providers", join(network.providers.value_or(Strings()), ", ")}},
          .tables = {tabulate(host.nvidia_devices), tabulate(host.amd_devices, "AMD GPU"),
                     tabulate(host.tpus, "TPU"), tabulate(network.ports)}};
}

}  // namespace stackpin::html
