#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/system.hpp"
#include "binary/package_facts.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// A Python environment as it is installed, on this machine or in an image.
struct Installed {
  std::vector<PackageFacts> packages;
  System system;
  /// Empty where the folder's name does not show it.
  Version python;
  std::optional<Version> glibc;
  std::optional<Version> glibcxx;
  /// The lock of an image that stackpin built.
  std::optional<Lock> lock;
  /// What was seen and not audited.
  std::vector<Finding> findings;
};

/// The files that an audit reads, by their paths from site-packages.
struct SiteFiles {
  /// Each package's METADATA and RECORD.
  std::map<std::string, std::string> texts;
  std::map<std::string, LibraryFacts> libraries;
  /// As in PackageFacts.
  std::map<std::string, std::string> sources;
};

bool is_package_record(std::string_view path);

/// The Python of a folder such as lib/python3.12/site-packages. Empty if it does not show.
Version python_of_site(const std::string& folder);

/// Tells the system which tools it has. `settings` is the pyvenv.cfg of the environment that holds
/// the folder `site`, if it has one.
void find_tools(const ToolFinder& finder, const std::string& site, const std::string& settings,
                Installed& installed);

/// The prefix that holds a folder such as lib/python3.12/site-packages.
fs::path prefix_of_site(const fs::path& site);

/// Gives each file to the packages whose RECORD lists it. Sources that none lists go to a package
/// with no name.
std::vector<PackageFacts> group_by_package(const SiteFiles& files);

bool has_installed_packages(const fs::path& folder);

/// `folder` is a virtual environment, a prefix, or site-packages itself.
Installed scan_environment(const fs::path& folder);

}  // namespace stackpin
