#pragma once

#include <vector>

#include "audit/import_trace.hpp"
#include "model/finding.hpp"

namespace stackpin {

/// Puts the trace's failures, and what it could not follow, into words.
void check_imports(const std::vector<PackageFacts>& packages, const ImportTrace& trace,
                   std::vector<Finding>& findings);

}  // namespace stackpin
