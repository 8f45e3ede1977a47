#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace stackpin {

/// Versions by package name.
using PackageVersions = std::map<std::string, std::string>;

/// One package of a base. A lock of 0.1.0 has its version alone.
struct DebianPackage {
  std::string version;
  std::string architecture;
  /// The source package, under which Debian files its security advisories.
  std::string source;
  std::string source_version;
  /// The packages of the same base that meet its dependencies.
  std::set<std::string> depends;

  /// Its path below any mirror's root. These four are empty for what a base image came with.
  std::string file;
  std::uint64_t size = 0;
  std::string sha256;
  /// A time at which the archive had the file, as snapshots are named: 20250131T120000Z.
  std::string snapshot;

  /// The rest follows from these, or tells only where to look.
  bool operator==(const DebianPackage& other) const {
    return version == other.version && sha256 == other.sha256;
  }
};

/// By name.
using DebianPackages = std::map<std::string, DebianPackage>;

/// As /etc/os-release has it: "debian" and "13".
struct Distribution {
  std::string id;
  std::string version;

  bool operator==(const Distribution&) const = default;
};

/// Whether each field is safe in a path, an address, a command line and a Dockerfile.
bool is_well_formed(const std::string& name, const DebianPackage& package);

PackageVersions versions_of(const DebianPackages& packages);

/// Those that are pinned by file.
DebianPackages with_files(DebianPackages packages);

/// The hash of each that has one, with a space before it.
std::string format_hashes(const DebianPackages& packages);

/// `roots`, and all that they depend on.
std::set<std::string> closure_of(const DebianPackages& packages, std::set<std::string> roots);

}  // namespace stackpin
