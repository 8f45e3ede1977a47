#pragma once

#include <map>
#include <set>
#include <string>

#include "base/system_files.hpp"
#include "model/lock.hpp"

namespace stackpin {

/// What an SBOM says that no lock holds. Each part has only the packages that could be read.
struct SbomDetails {
  Distribution distribution;
  std::map<std::string, Strings> debian_licences;
  /// The text of each wheel's METADATA.
  std::map<std::string, std::string> metadata;
  /// What each wheel needs, and under "" what the stack asks for.
  std::map<std::string, std::set<std::string>> dependencies;
  /// Python packages that no lock names: those of Debian's packages, the rest of the base's and
  /// conda-forge's, and by wheel those that are vendored in it.
  PythonReleases of_debian;
  PythonReleases of_base;
  std::map<std::string, PythonReleases> vendored;
};

/// CycloneDX 1.6, with the system, its packages, and the Python and conda packages. The same
/// arguments always give the same bytes.
std::string export_cyclonedx(const Lock& lock, const SbomDetails& details);

}  // namespace stackpin
