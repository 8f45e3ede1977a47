#pragma once

#include <map>
#include <set>

#include "oci/oci_image.hpp"

namespace stackpin {

/// Names and versions. An image may have several versions of one package.
using PythonReleases = std::set<std::pair<std::string, std::string>>;

/// Whether it is the file that names an installed Python package.
bool is_python_metadata(std::string_view path);

/// Adds the package that such a file names, if it names one.
void add_release(std::string_view metadata, PythonReleases& releases);

/// What a base says of its own packages.
struct SystemDescription {
  Distribution distribution;
  /// Those in dpkg's list. Empty where there is none.
  DebianPackages installed;
  std::map<std::string, Strings> licences;
  /// The text of each file that is_python_metadata(), by its path.
  std::map<std::string, std::string> python_metadata;
};

/// Reads `base`, and then those of `packages` that have files, which must be in the cache.
/// Nothing is installed or run.
SystemDescription describe_system(const Base& base, const DebianPackages& packages,
                                  const Cache& cache);

}  // namespace stackpin
