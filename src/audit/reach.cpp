#include "audit/reach.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <set>

#include "audit/hardware.hpp"
#include "audit/rules.hpp"
#include "hardware/drivers.hpp"
#include "util/embedded.hpp"

namespace stackpin {
namespace {

std::vector<Gpu> known_gpus() {
  const toml::table data = toml::parse(embedded_file("src/hardware/data/gpus.toml"));
  std::vector<Gpu> gpus;
  for (const char* vendor : {"models", "amd"}) {
    for (const auto& [architecture, models] : *data[vendor].as_table()) {
      for (const toml::node& model : *models.as_array()) {
        gpus.push_back(Gpu::parse(model.value_or("")));
      }
    }
  }
  return gpus;
}

}  // namespace

std::vector<Architecture> architectures_of(std::vector<Gpu> gpus) {
  if (gpus.empty()) {
    gpus = known_gpus();
  }
  std::ranges::stable_sort(
      gpus, {}, [](const Gpu& gpu) { return std::tie(gpu.amd_processor, gpu.capability); });
  std::vector<Architecture> architectures;
  for (const Gpu& gpu : gpus) {
    const std::string name =
        gpu.is_amd() ? gpu.amd_processor
                     : fmt::format("sm_{}{}", gpu.capability.part(0), gpu.capability.part(1));
    if (architectures.empty() || architectures.back().gpu.name != name) {
      architectures.push_back({{name, gpu.capability, gpu.amd_processor}});
    }
    if (gpu.name != name) {
      architectures.back().models.push_back(gpu.name);
    }
  }
  return architectures;
}

LockSupport support_of(const Lock& lock, const Gpu& gpu) {
  if (!lock.has_facts()) {
    return {lock.packages.empty() ? Support::none : Support::unknown};
  }
  AuditTarget target = {.gpus = {gpu}};
  // A GPU that NVIDIA has dropped gets no driver after its last.
  if (const auto last = gpu.is_amd() ? std::nullopt : drivers_for_gpu(gpu.capability).last) {
    target.driver = std::to_string(*last);
  }
  const FileUses uses = lock.audit.value_or(LockAudit()).uses;
  const Audit audit = audit_hardware(lock.packages, uses, target);
  std::map<Support, Strings> packages;
  for (const Grid::Row& row : audit.grid.rows) {
    if (!matches_any(rules().optional_packages, row.package) &&
        !uses.fast_paths.contains(row.package)) {
      packages[row.cells.at(0)].push_back(row.package);
    }
  }
  // The grid has no row for a CPU build, or for a package that only needs too new a driver.
  if (const std::vector<Finding> errors = audit.errors(); !errors.empty()) {
    Strings& failing = packages[Support::none];
    std::set<std::string> named(failing.begin(), failing.end());
    for (const Finding& error : errors) {
      if (!error.package.empty() && named.insert(error.package).second) {
        failing.push_back(error.package);
      }
    }
  }
  if (packages.empty()) {
    return {Support::none};
  }
  const auto& [worst, names] = *packages.rbegin();
  return {worst, worst == Support::native ? Strings() : names};
}

}  // namespace stackpin
