#pragma once

#include <vector>

#include "binary/package_facts.hpp"
#include "formats/project.hpp"
#include "store/download.hpp"

namespace stackpin {

/// The libraries of each conda package, by their paths from site-packages, under the name of the
/// Python package that it is. One that cannot be had is one unreadable library, with the cause.
std::vector<PackageFacts> scan_conda_packages(const std::vector<PinnedCondaPackage>& packages,
                                              const NetworkSettings& network, const Cache& cache,
                                              bool discard);

}  // namespace stackpin
