#pragma once

#include <vector>

#include "workflow/audit_input.hpp"
#include "workflow/import_sandbox.hpp"

// Really importing a set of packages. Each failure is an `import-error`, whose remedies are other
// versions of the packages that it involves. What could not be tried is `unknown`.

namespace stackpin {

std::vector<Finding> try_imports(const Lock& lock, ImportSandbox& sandbox, Timings& timings);

/// Throws for a subject that cannot be run.
std::vector<Finding> try_imports(const AuditSubject& subject, ImportSandbox& sandbox,
                                 Timings& timings);

}  // namespace stackpin
