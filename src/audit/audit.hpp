#pragma once

#include <optional>
#include <set>
#include <vector>

#include "model/finding.hpp"
#include "model/lock.hpp"
#include "model/support.hpp"

namespace stackpin {

/// The hardware and the system on which a set of packages is to run. What is not given is not
/// judged.
struct AuditTarget {
  std::vector<Gpu> gpus;
  std::optional<std::string> driver;
  std::optional<Version> glibc;
  std::optional<Version> glibcxx;
  std::vector<Waiver> waivers;
  /// The packages that the user listed, as against those that others brought.
  std::set<std::string> asked_for;
  /// What a parent image has, which is judged with the packages.
  std::vector<LockedPackage> installed;
  /// False for a lone wheel or library, which is not at fault for what it lacks.
  bool is_whole_environment = true;
  /// The image's NVIDIA_REQUIRE_CUDA.
  std::string cuda_requirement;
  bool has_fabric = false;
  std::optional<FabricPlugin> fabric_plugin;
  PackageVersions conda;

  /// A lock's target, and its glibc where that is known rather than assumed.
  static AuditTarget of(const Lock& lock);

  /// Also sets the libstdc++ that usually comes with it.
  void assume_glibc(const Version& version);
};

struct Audit {
  /// Errors first.
  std::vector<Finding> findings;
  Grid grid;
  /// With it, no finding is the driver's. None when nothing needs a driver, or when no driver would
  /// make it run.
  std::optional<unsigned> oldest_driver;
  /// With it, no error is.
  std::optional<unsigned> oldest_working_driver;

  [[nodiscard]] std::vector<Finding> errors() const;
};

/// A pure function of facts and target. Packages without facts are judged by name and version
/// alone. `of_set` is what check_set() found, which does not depend on the target.
Audit audit_packages(std::vector<LockedPackage> packages, const LockAudit& of_set,
                     const AuditTarget& target);

}  // namespace stackpin
