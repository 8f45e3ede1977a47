#pragma once

#include <set>
#include <string>
#include <vector>

#include "binary/package_facts.hpp"
#include "model/finding.hpp"
#include "model/lock.hpp"

namespace stackpin {

/// The libraries around an environment, beyond the C and C++ runtimes.
struct SystemLibraries {
  /// False for a base image that was not read, which may have anything.
  bool known = true;
  std::set<std::string> sonames;
  /// Debian packages, whose names follow their libraries' sonames.
  PackageVersions debian;

  static SystemLibraries of(const Lock& lock);

  [[nodiscard]] bool has(const std::string& soname) const;
};

/// Whether the packages fit each other: libraries, symbols, files and declared versions. None of
/// it depends on the hardware.
std::vector<Finding> check_linkage(const std::vector<PackageFacts>& packages,
                                   const SystemLibraries& system);

}  // namespace stackpin
