#pragma once

#include <vector>

#include "audit/import_trace.hpp"
#include "model/lock.hpp"

namespace stackpin {

/// Whether the packages fit each other and the system: what they import, load and compile. The
/// result holds for any hardware. `python` is empty where it is not known.
LockAudit check_set(const std::vector<PackageFacts>& packages, const System& system,
                    const Version& python, const Cache& cache);

/// The same, as a pure function of what trace_imports() found.
LockAudit check_set(const std::vector<PackageFacts>& packages, const System& system,
                    const ImportTrace& trace);

}  // namespace stackpin
