#pragma once

#include <vector>

#include "binary/package_facts.hpp"
#include "model/finding.hpp"

namespace stackpin {

/// Files that two packages both install, NumPy's ABI, and requirements that are not met.
void check_coexistence(const std::vector<PackageFacts>& packages, std::vector<Finding>& findings);

}  // namespace stackpin
