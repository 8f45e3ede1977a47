#include "audit/hardware.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/package_support.hpp"
#include "audit/rules.hpp"
#include "hardware/drivers.hpp"

namespace stackpin {
namespace {

std::vector<Gpu> common_gpus() {
  std::vector<Gpu> gpus;
  for (const char* name : {"V100", "T4", "A100", "L4", "H100", "B200", "RTX 5090"}) {
    gpus.push_back(Gpu::parse(name));
  }
  return gpus;
}

/// A driver that does not know a GPU. In a mixed fleet, the oldest driver is on the older GPUs.
void check_driver_knows_gpus(const AuditTarget& target, unsigned driver,
                             std::vector<Finding>& findings) {
  const auto is_too_new = [&](const Gpu& gpu) {
    return drivers_for_gpu(gpu.capability).first > driver;
  };
  const bool fits_none = std::ranges::all_of(target.gpus, is_too_new);
  for (const Gpu& gpu : target.gpus) {
    const DriverRange range = drivers_for_gpu(gpu.capability);
    if (is_too_new(gpu)) {
      findings.push_back(
          {"driver-too-old", fits_none ? Severity::error : Severity::note, "",
           fmt::format("{} needs driver {} or later; the target has {}", gpu.name, range.first,
                       driver),
           fits_none ? fmt::format("change the driver to {}, or the GPU", range.first)
                     : fmt::format("{} was judged with driver {}", gpu.name, range.first)});
    } else if (range.last && driver > *range.last) {
      findings.push_back({"driver-too-new", Severity::error, "",
                          fmt::format("the last driver for {} is {}; the target has {}", gpu.name,
                                      *range.last, driver),
                          fmt::format("change the driver to {}, or the GPU", *range.last)});
    }
  }
}

bool may_have_kernels(const LockedPackage& package) {
  return !package.facts || !package.facts->unreadable.empty() ||
         std::ranges::any_of(package.facts->gpu,
                             [](const GpuLibrary& library) { return !library.code.empty(); });
}

/// Whether it computes on a GPU by itself, as CTranslate2 does beside the CPU's ONNX Runtime.
bool has_kernels_without(const LockedPackage& package, const Framework& framework) {
  return may_have_kernels(package) && !package.name.starts_with("nvidia-") &&
         !package.name.starts_with("cuda-") &&
         !matches_any(rules().optional_packages, package.name) &&
         !(package.facts && package.facts->frameworks.contains(framework.name));
}

void check_for_cpu_builds(const std::vector<LockedPackage>& packages, const AuditTarget& target,
                          std::vector<Finding>& findings) {
  std::vector<Finding> cpu_builds;
  bool has_gpu_framework = false;
  for (const Framework& framework : frameworks()) {
    const auto found = std::ranges::find_if(packages, [&](const LockedPackage& p) {
      return matches_any(framework.native_packages, p.name);
    });
    const bool has_kernels = std::ranges::any_of(packages, [&](const LockedPackage& package) {
      return matches_any(framework.gpu_code_in, package.name) && may_have_kernels(package);
    });
    has_gpu_framework |= has_kernels;
    if (found != packages.end() && !has_kernels) {
      const bool is_a_helper = !target.asked_for.contains(found->name) &&
                               !target.asked_for.contains(framework.name) &&
                               std::ranges::any_of(packages, [&](const LockedPackage& package) {
                                 return has_kernels_without(package, framework);
                               });
      cpu_builds.push_back(
          {"cpu-only", is_a_helper ? Severity::warning : Severity::error, found->name,
           fmt::format("{} has no GPU code here, so it will run on the CPU", found->title()),
           framework.cpu_only_hint});
    }
  }
  // A CPU build beside a GPU framework is common, to load data or to read checkpoints.
  for (Finding& finding : cpu_builds) {
    finding.severity = has_gpu_framework ? Severity::warning : finding.severity;
    findings.push_back(finding);
  }
  if (cpu_builds.empty() && std::ranges::none_of(packages, may_have_kernels)) {
    findings.push_back(
        {"cpu-only", Severity::warning, "", "no package has compiled GPU code",
         "kernels that are generated at run time cannot be audited; test on the hardware"});
  }
}

/// The branch to judge with, or 0 for any. A GPU that was named has a driver that knows it.
unsigned driver_on(const Gpu& gpu, const AuditTarget& target) {
  if (!target.driver || gpu.is_amd()) {
    return 0;
  }
  return std::max(driver_branch(*target.driver),
                  target.gpus.empty() ? 0 : drivers_for_gpu(gpu.capability).first);
}

/// Adds a package's row and findings. Gives the driver that it needs, or nothing if none will do.
std::optional<unsigned> audit_package(const LockedPackage& package, const FileUses& uses,
                                      const AuditTarget& target, Audit& audit) {
  std::vector<PackageSupport> columns;
  columns.reserve(audit.grid.gpus.size());
  for (const Gpu& gpu : audit.grid.gpus) {
    columns.push_back(judge_package(package, gpu, driver_on(gpu, target),
                                    uses.fast_paths.contains(package.name)));
  }
  if (may_have_kernels(package)) {
    Grid::Row& row = audit.grid.rows.emplace_back(Grid::Row{package.name, package.version});
    std::ranges::transform(columns, std::back_inserter(row.cells), &PackageSupport::support);
  }
  if (target.gpus.empty()) {
    // Nobody asked for these GPUs, so judge by the one that suits the package best.
    columns = {std::ranges::min(columns, {}, [](const PackageSupport& c) {
      return std::tuple(!c.oldest_driver, c.oldest_driver);
    })};
    std::erase_if(columns[0].faults, [](const Fault& fault) { return !fault.is_the_drivers; });
  }
  std::ranges::move(describe_faults(package, columns), std::back_inserter(audit.findings));
  for (const PackageSupport& column : columns) {
    audit.oldest_working_driver =
        std::max(audit.oldest_working_driver.value_or(0), column.oldest_working_driver);
  }
  const bool runs_everywhere = std::ranges::all_of(
      columns, [](const PackageSupport& c) { return c.oldest_driver.has_value(); });
  return runs_everywhere
             ? std::ranges::max(columns, {}, &PackageSupport::oldest_driver).oldest_driver
             : std::nullopt;
}

}  // namespace

Audit audit_hardware(std::vector<LockedPackage> packages, const FileUses& uses,
                     const AuditTarget& target) {
  for (LockedPackage& package : packages) {
    if (package.facts) {
      std::erase_if(package.facts->gpu,
                    [&](const GpuLibrary& library) { return uses.unused.contains(library.path); });
    }
  }
  Audit audit = {.grid = {target.gpus.empty() ? common_gpus() : target.gpus}};
  if (target.driver) {
    check_driver_knows_gpus(target, driver_branch(*target.driver), audit.findings);
  }
  bool some_driver_works = true;
  unsigned oldest = 0;
  for (const LockedPackage& package : packages) {
    if (package.facts && (!package.facts->gpu.empty() || !package.facts->unreadable.empty())) {
      const auto needed = audit_package(package, uses, target, audit);
      some_driver_works &= needed.has_value();
      oldest = std::max(oldest, needed.value_or(0));
    }
  }
  if (!target.gpus.empty() && (target.is_whole_environment || audit.grid.rows.empty())) {
    check_for_cpu_builds(packages, target, audit.findings);
  }
  if (!audit.grid.rows.empty()) {
    for (const Gpu& gpu : target.gpus) {
      const unsigned first = drivers_for_gpu(gpu.capability).first;
      oldest = std::max(oldest, first);
      audit.oldest_working_driver = std::max(audit.oldest_working_driver.value_or(0), first);
    }
  }
  if (some_driver_works && oldest > 0) {
    audit.oldest_driver = oldest;
  }
  if (!audit.oldest_driver || audit.oldest_working_driver == 0U) {
    audit.oldest_working_driver.reset();
  }
  return audit;
}

}  // namespace stackpin
