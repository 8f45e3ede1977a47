#pragma once

#include <vector>

#include "audit/system.hpp"
#include "binary/package_facts.hpp"
#include "model/finding.hpp"

namespace stackpin {

/// Whether the packages fit each other: libraries, symbols, files and declared versions. None of
/// it depends on the hardware.
std::vector<Finding> check_linkage(const std::vector<PackageFacts>& packages, const System& system);

}  // namespace stackpin
