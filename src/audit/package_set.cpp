#include "audit/package_set.hpp"

#include "audit/coexistence.hpp"
#include "audit/compilers.hpp"
#include "audit/coverage.hpp"
#include "audit/import_errors.hpp"
#include "audit/linkage.hpp"
#include "audit/summary.hpp"

namespace stackpin {

LockAudit check_set(const std::vector<PackageFacts>& packages, const System& system,
                    const ImportTrace& trace) {
  LockAudit audit = check_linkage(packages, system, trace);
  for (const PackageFacts& package : packages) {
    if (is_for_one_generation(summarize(package)) && is_required(package, packages)) {
      audit.uses.fast_paths.insert(package.name);
    }
  }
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
