#include "audit/audit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/compilers.hpp"
#include "audit/cuda_requirement.hpp"
#include "audit/fabric.hpp"
#include "audit/hardware.hpp"
#include "audit/pairs.hpp"
#include "audit/rules.hpp"
#include "python/requirement.hpp"

namespace stackpin {
namespace {

void check_runtimes(const LockedPackage& package, const WheelFacts& facts,
                    const AuditTarget& target, std::vector<Finding>& findings) {
  for (const auto& [runtime, need] : facts.runtimes) {
    const std::optional<Version>& available = runtime == "GLIBC" ? target.glibc : target.glibcxx;
    if (available && need.version > *available) {
      const bool is_absent = *available == Version{0};
      findings.push_back(
          {.code = "libc-too-old",
           .package = package.name,
           .message = fmt::format("{}: {} needs {}_{}, and the system has {}", package.title(),
                                  need.path, runtime, need.version.str(),
                                  is_absent ? "no libstdc++" : available->str()),
           .hint = is_absent ? "add libstdc++6 to `system`, or use a base that has it"
                             : fmt::format("use a newer base image, or an older {}", package.name),
           .wheel_at_fault = true});
    }
  }
}

/// From 2.41 on, glibc's dlopen no longer makes the stack executable for a library.
void check_stack(const LockedPackage& package, const WheelFacts& facts, const FileUses& uses,
                 const AuditTarget& target, std::vector<Finding>& findings) {
  Strings paths;
  std::ranges::copy_if(facts.executable_stack, std::back_inserter(paths),
                       [&](const std::string& path) { return !uses.unused.contains(path); });
  if (paths.empty() || !target.glibc || *target.glibc < Version{2, 41}) {
    return;
  }
  const bool is_loaded = std::ranges::stable_partition(paths, [&](const std::string& path) {
                           return uses.loaded.contains(path);
                         }).begin() != paths.begin();
  findings.push_back(
      {.code = "exec-stack",
       .severity = is_loaded ? Severity::error : Severity::warning,
       .package = package.name,
       .message = fmt::format("{}: {} asks for an executable stack, which glibc {} refuses; {}",
                              package.title(), join_some(paths, 1), target.glibc->str(),
                              is_loaded ? "the package cannot load" : "only that part is lost"),
       .hint = fmt::format("use a newer {}, or a base with glibc 2.40 or older, such as "
                           "bootstrap:bookworm",
                           package.name),
       .remedies = {package.name + ">" + split(package.version, '+').at(0)}});
}

/// An extension holds to the C++ interface of the framework that it was compiled against.
void check_build_versions(const LockedPackage& package, const Source& source,
                          const std::vector<LockedPackage>& packages,
                          std::vector<Finding>& findings) {
  Strings names;
  for (const Framework& framework : frameworks()) {
    // Later frameworks first, which puts torch's finding before JAX's.
    names.insert(names.begin(), framework.abi_packages.begin(), framework.abi_packages.end());
  }
  for (const std::string& name : names) {
    const auto installed = std::ranges::find(packages, name, &LockedPackage::name);
    const auto built = source.built_with.find(name);
    if (installed != packages.end() && built != source.built_with.end() &&
        built->second != installed->version) {
      findings.push_back({"version-skew", Severity::warning, package.name,
                          fmt::format("{} was built against {} {}, and the lock has {}",
                                      package.title(), name, built->second, installed->version),
                          fmt::format("write {}=={} under `packages`, which its build then follows",
                                      name, installed->version)});
    }
  }
}

void check_readability(const LockedPackage& package, const WheelFacts& facts,
                       std::vector<Finding>& findings) {
  for (const UnreadableFile& file : facts.unreadable) {
    findings.push_back(
        {"unknown", Severity::warning, package.name,
         fmt::format("{}: {} could not be read: {}", package.title(), file.path, file.cause),
         "nothing is known of its kernels or its needs; run `stackpin test` on the hardware"});
    // Some packages ship damaged files on purpose, to test themselves with.
    if (file.corrupt && !matches_any({"*/test/*", "*/tests/*"}, file.path)) {
      findings.push_back({.code = "corrupt-binary",
                          .package = package.name,
                          .message = fmt::format("{}: {} is damaged, and will not load",
                                                 package.title(), file.path),
                          .hint = "get the file again, or use another version",
                          .wheel_at_fault = true});
    }
  }
}

void apply_waivers(const std::vector<Waiver>& waivers, std::vector<Finding>& findings) {
  for (const Waiver& waiver : waivers) {
    bool used = false;
    for (Finding& finding : findings) {
      if (waiver.covers(finding) && finding.severity != Severity::note) {
        waiver.excuse(finding);
        used = true;
      }
    }
    if (!used) {
      findings.push_back({"unused-waiver", Severity::note, waiver.package,
                          fmt::format("the waiver of {} matches no finding", waiver.code),
                          "remove it from the stack file"});
    }
  }
}

}  // namespace

AuditTarget AuditTarget::of(const Lock& lock) {
  const Target hardware = lock.stack.target.value_or(Target());
  AuditTarget target = {
      .gpus = hardware.gpus, .driver = hardware.driver, .waivers = lock.stack.waivers};
  for (const std::string& requirement : lock.stack.packages) {
    target.asked_for.insert(Requirement::parse(requirement).name);
  }
  if (lock.stack.glibc || lock.glibc_of_base()) {
    target.assume_glibc(lock.glibc);
  }
  if (lock.base && lock.base->glibc == lock.glibc) {
    // Where the base has no libstdc++, nothing that needs one will load.
    target.glibcxx = lock.base->glibcxx.value_or(Version{0});
  }
  // conda-forge's Python finds its own, which is newer than wheels need.
  if (lock.uses_conda_python() && lock.conda_versions().contains("libstdcxx")) {
    target.glibcxx.reset();
  }
  target.cuda_requirement = cuda_requirement_of(lock);
  target.has_fabric = lock.stack.fabric.has_value();
  target.fabric_plugin = lock.fabric;
  target.conda = lock.conda_versions();
  if (const ImageEnvironment* environment = lock.parent_environment()) {
    target.installed = environment->installed;
  }
  return target;
}

void AuditTarget::assume_glibc(const Version& version) {
  glibc = version;
  glibcxx = rules().glibcxx_with(version);
}

std::vector<Finding> Audit::errors() const {
  std::vector<Finding> found = findings;
  std::erase_if(found, [](const Finding& finding) { return finding.severity != Severity::error; });
  return found;
}

Audit audit_packages(std::vector<LockedPackage> packages, const LockAudit& of_set,
                     const AuditTarget& target) {
  std::ranges::copy(target.installed, std::back_inserter(packages));
  std::ranges::stable_sort(packages, {}, &LockedPackage::name);
  Audit audit = audit_hardware(packages, of_set.uses, target);
  check_compilers_know_gpus(packages, target, audit);
  check_pairs(packages, target, audit.findings);
  check_cuda_requirement(target, audit.findings);
  check_fabric(packages, target, audit.findings);
  for (const LockedPackage& package : packages) {
    if (package.facts) {
      check_runtimes(package, *package.facts, target, audit.findings);
      check_stack(package, *package.facts, of_set.uses, target, audit.findings);
      check_readability(package, *package.facts, audit.findings);
    }
    if (package.source) {
      check_build_versions(package, *package.source, packages, audit.findings);
    }
  }
  const bool has_nvidia_gpu = !std::ranges::all_of(target.gpus, &Gpu::is_amd);
  std::ranges::copy_if(of_set.findings, std::back_inserter(audit.findings),
                       [&](const Finding& each) { return has_nvidia_gpu || !each.only_on_gpu; });
  apply_waivers(target.waivers, audit.findings);
  std::ranges::stable_sort(audit.findings, {}, &Finding::severity);
  return audit;
}

}  // namespace stackpin
