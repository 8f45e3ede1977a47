#pragma once

#include <set>
#include <string>
#include <vector>

#include "audit/import_trace.hpp"
#include "model/finding.hpp"

namespace stackpin {

/// Some packages hold one build of a library for each release of torch or of CUDA, and choose by
/// the torch that is installed.
struct Builds {
  std::set<std::string> chosen;
  std::set<std::string> unused;
  /// For a package that has no build to choose.
  std::vector<Finding> findings;
};

Builds choose_builds(const std::vector<PackageFacts>& packages, const ImportTrace& trace);

}  // namespace stackpin
