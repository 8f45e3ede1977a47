#include "audit/package_set.hpp"

#include "audit/coexistence.hpp"
#include "audit/compilers.hpp"
#include "audit/import_errors.hpp"
#include "audit/linkage.hpp"

namespace stackpin {

LockAudit check_set(const std::vector<PackageFacts>& packages, const System& system,
                    const ImportTrace& trace) {
  LockAudit audit = check_linkage(packages, system, trace);
  check_coexistence(packages, audit.findings);
  check_imports(packages, trace, audit.findings);
  check_compilers_exist(packages, system, trace, audit.findings);
  return audit;
}

LockAudit check_set(const std::vector<PackageFacts>& packages, const System& system,
                    const Version& python, const Cache& cache) {
  return check_set(packages, system, trace_imports(packages, system, python, cache));
}

}  // namespace stackpin
