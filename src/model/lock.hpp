#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/debian.hpp"
#include "model/finding.hpp"
#include "model/stack.hpp"
#include "model/wheel_facts.hpp"
#include "python/source.hpp"

namespace stackpin {

/// One wheel. A lock names files and never servers, so it works behind any mirror.
struct LockedPackage {
  std::string name;
  std::string version;
  std::string file;
  std::uint64_t size = 0;
  std::string sha256;
  /// None until the wheel has been scanned.
  std::optional<WheelFacts> facts;
  /// None for a wheel from an index.
  std::optional<Source> source;
  /// What a source that was left unbuilt requires, where that is known. No lock holds it.
  Strings unbuilt_requirements;

  /// An audit of a conda environment judges its packages beside the wheels. No lock holds one.
  [[nodiscard]] bool is_of_conda() const { return !file.empty() && !file.ends_with(".whl"); }

  /// "torch 2.9.0".
  [[nodiscard]] std::string title() const { return std::string(trim(name + " " + version)); }

  bool operator==(const LockedPackage&) const = default;
};

/// A package that is only source code, and so has no file to scan. Its facts say so.
LockedPackage unbuilt_package(const std::string& name, const std::string& version,
                              const std::string& file, bool lacks_dependencies);

/// Which libraries a set uses, among those that its wheels' facts name. Any other is loaded only
/// for some feature.
struct FileUses {
  /// Importing the packages loads these.
  std::set<std::string> loaded;
  /// Builds for another CUDA or framework release than the set has.
  std::set<std::string> unused;
  /// Packages that another brings for one GPU generation, and does without on the others.
  std::set<std::string> fast_paths;

  bool operator==(const FileUses&) const = default;
};

/// What an audit of the whole set found, apart from what depends on the hardware.
struct LockAudit {
  /// The facts_version that measured it, and the packages' facts.
  int version = 0;
  std::vector<Finding> findings;
  FileUses uses;
  /// False where the file was edited or merged, since it may then be of other wheels. Not saved.
  bool is_trusted = true;

  bool operator==(const LockAudit&) const = default;
};

/// A folder of an image, or a link to one.
struct Folder {
  unsigned mode = 0755;
  Owner owner;
  /// Where a link leads, with every other link on the way followed.
  std::string link;

  bool operator==(const Folder&) const = default;
};

/// By absolute path.
using Folders = std::map<std::string, Folder>;

/// A base image, and all that building and auditing need to know of its content.
struct BaseFacts {
  /// Of its configuration, which is the same in a registry, an archive and an engine.
  std::string id;
  /// Of its manifest. Empty unless it came from a registry.
  std::string digest;
  /// Empty where it has no os-release, and in a lock from before that was read.
  Distribution distribution;
  /// The stack's Python, and the pip beside it. Each is empty where the base lacks it.
  std::string python;
  std::string pip;
  /// With the patch number, where the base shows it.
  std::optional<Version> python_version;
  Version glibc;
  std::optional<Version> glibcxx;
  std::set<std::string> libraries;
  /// Those of `tools` that it has. None in a lock from before they were looked for.
  std::optional<std::set<std::string>> tools;
  /// It has an /opt/venv of its own, which the image hides.
  bool has_environment = false;
  /// It lacks some of the stack's `system` packages. The rest here holds with those installed.
  bool needs_system_layer = false;
  /// Its USER. Empty where it sets none.
  std::string user;
  bool has_entrypoint = false;
  /// Its NVIDIA_REQUIRE_CUDA and NVIDIA_DRIVER_CAPABILITIES.
  std::string cuda_requirement;
  std::string driver_capabilities;
  /// The ML frameworks that its Pythons have, which the image's environment does not see.
  PackageVersions frameworks;
  /// The top three levels. A layer restates each folder above its files, so it must know them.
  Folders folders;

  bool operator==(const BaseFacts&) const = default;
};

/// The Debian packages that `lock` added to a bootstrapped base, because the wheels need them.
struct SystemAdditions {
  /// Sonames and tools, by the Debian package that has them and then by the wheel that needs them.
  using Reasons = std::map<std::string, std::map<std::string, std::set<std::string>>>;

  Reasons packages;
  /// All that the base would lack without those, so that they can go again with no mirror.
  std::set<std::string> brought;

  bool operator==(const SystemAdditions&) const = default;
};

struct CondaPackage {
  std::string name;
  std::string version;
  std::string build;
  std::string subdir;
  std::string file;
  std::uint64_t size = 0;
  std::string sha256;

  bool operator==(const CondaPackage&) const = default;
};

/// Whether each field is safe in a path, a command line and a Dockerfile.
bool is_well_formed(const CondaPackage& package);

/// NCCL's plug-in for the stack's fabric, and what was read from it and from libfabric.
struct FabricPlugin {
  /// Of the archive that the stack file names.
  std::string sha256;
  /// The path in that archive and, for a file in a Debian package, "!" and the path in that.
  std::string member;
  /// None where the binary does not show it.
  std::optional<Version> version;
  /// The libraries that it is linked to, each with the symbol versions that it asks of it.
  std::map<std::string, std::set<std::string>> needs;
  /// The libraries, symbol versions and symbols that conda-forge's packages fail to give it.
  std::set<std::string> unmet;
  bool libfabric_has_efa = false;
  /// Whether libfabric can send from a GPU's memory.
  bool libfabric_has_cuda = false;

  bool operator==(const FabricPlugin&) const = default;
};

/// The Python environment of a parent image, into which the lock's wheels are installed.
struct ImageEnvironment {
  std::string python;
  std::string site_packages;
  /// What it has and keeps, sorted by name. Each has facts, and no file.
  std::vector<LockedPackage> installed;
  /// What it has and the lock replaces, and the paths that go with those.
  PackageVersions replaced;
  Strings removed;

  bool operator==(const ImageEnvironment&) const = default;
};

/// What a lock has from the stack or image that it extends.
struct Parent {
  /// A digest of a parent stack's pins, which shows when they have moved.
  std::string pins;
  /// The names of the wheels that each ancestor brought, the eldest first.
  std::vector<Strings> generations;
  std::optional<ImageEnvironment> environment;

  bool operator==(const Parent&) const = default;
};

/// The pins of a stack on one platform. LockFile holds one for each platform.
struct Lock {
  /// What was asked for on this platform.
  Stack stack;
  /// The glibc that the wheels were chosen for.
  Version glibc;
  /// None for a bootstrapped base, and for one that has not been read.
  std::optional<BaseFacts> base;
  /// Every Debian package of the base.
  DebianPackages system;
  SystemAdditions added_system;
  /// Sorted by name.
  std::vector<CondaPackage> conda;
  /// None for a stack with no fabric, and for an audit that leaves the archive unread.
  std::optional<FabricPlugin> fabric;
  /// Sorted by name.
  std::vector<LockedPackage> packages;
  std::optional<Parent> parent;
  std::optional<LockAudit> audit;

  /// `system`, less what the additions brought.
  [[nodiscard]] DebianPackages bare_system() const;

  /// The Debian packages to ask for: the stack's own, and those that were added.
  [[nodiscard]] Strings wanted_system() const;

  /// Empty where it is not known.
  [[nodiscard]] Distribution distribution() const;

  /// None for a base that has not been read.
  [[nodiscard]] std::optional<Version> glibc_of_base() const;

  /// False for a base that has not been read.
  [[nodiscard]] bool base_lacks_python() const;

  /// Whether the environment is built on conda-forge's Python, since the base lacks its own.
  [[nodiscard]] bool uses_conda_python() const;

  /// With the patch number, where that is known.
  [[nodiscard]] Version python_version() const;

  [[nodiscard]] PackageVersions conda_versions() const;

  /// Whether it can be audited without its wheels.
  [[nodiscard]] bool has_facts() const;
  /// Whether a new scan would find nothing more.
  [[nodiscard]] bool has_current_facts() const;

  [[nodiscard]] const LockedPackage* find(std::string_view name) const;

  /// With those that a parent image has.
  [[nodiscard]] PackageVersions versions() const;

  /// The wheels of each ancestor, the eldest first, and then its own.
  [[nodiscard]] std::vector<std::vector<LockedPackage>> generations() const;

  /// Null unless it extends an image.
  [[nodiscard]] const ImageEnvironment* parent_environment() const;

  bool operator==(const Lock&) const = default;
};

/// In packages that are sorted by name. Null if there is none.
const LockedPackage* find_package(const std::vector<LockedPackage>& packages,
                                  std::string_view name);

PackageVersions versions_of(const std::vector<LockedPackage>& packages);

/// A line for each, and a line break before each.
std::string format_versions(const PackageVersions& versions);

std::uint64_t total_size(const std::vector<LockedPackage>& packages);

/// "added x 1.0", "removed y 2.0" and "z 1.0 -> 1.1", by name.
Strings describe_changes(const PackageVersions& before, const PackageVersions& now);

}  // namespace stackpin
