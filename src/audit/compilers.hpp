#pragma once

#include <vector>

#include "audit/audit.hpp"
#include "audit/import_trace.hpp"

// Packages that compile code as they run.

namespace stackpin {

/// Whether each has the compilers that it calls.
void check_compilers_exist(const std::vector<PackageFacts>& packages, const System& system,
                           const ImportTrace& trace, std::vector<Finding>& findings);

/// Whether those that wheels bring know the target's GPUs. It corrects the grid where they do not.
void check_compilers_know_gpus(const std::vector<LockedPackage>& packages,
                               const AuditTarget& target, Audit& audit);

}  // namespace stackpin
