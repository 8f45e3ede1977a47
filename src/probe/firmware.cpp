#include <algorithm>

#include "probe/siblings.hpp"

namespace stackpin::probe {
namespace {

Strings versions_of_siblings(const Host& host, const NvidiaGpu& own, std::size_t kind) {
  Strings versions;
  for (const NvidiaGpu& other : host.nvml.gpus) {
    if (&other != &own && other.name == own.name && other.board == own.board &&
        !other.firmware.at(kind).empty()) {
      versions.push_back(other.firmware.at(kind));
    }
  }
  return versions;
}

}  // namespace

Result check_firmware(const Host& host, const NvidiaGpu& gpu) {
  Result result = {{.name = "firmware", .device = gpu.device()}};
  result.skip("NVML gives no versions");
  const auto own = std::ranges::find(host.nvml.gpus, gpu.pci_address, &NvidiaGpu::pci_address);
  Strings parts;
  for (std::size_t kind = 0; own != host.nvml.gpus.end() && kind < firmware_names.size(); ++kind) {
    const std::string& version = own->firmware.at(kind);
    if (version.empty()) {
      continue;
    }
    parts.push_back(cat(firmware_names.at(kind), " ", version));
    result.pass(join(parts, ", "));
    if (const std::string usual = usual_among(versions_of_siblings(host, *own, kind), version);
        usual != version) {
      result.remark(Severity::warning,
                    {"odd-firmware", "ask the machine's maker for one release for all its GPUs"},
                    cat("it has ", parts.back(), ", where its siblings have ", usual));
    }
  }
  return result;
}

}  // namespace stackpin::probe
