#pragma once

#include <vector>

#include "audit/import_trace.hpp"
#include "model/lock.hpp"

namespace stackpin {

/// Whether each library finds the libraries and symbols that it needs. A fault in one that is
/// loaded is an error, and a fault in any other costs only some feature.
LockAudit check_linkage(const std::vector<PackageFacts>& packages, const System& system,
                        const ImportTrace& trace);

}  // namespace stackpin
