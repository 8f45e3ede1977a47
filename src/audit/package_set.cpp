#include "audit/package_set.hpp"

#include "audit/linkage.hpp"

namespace stackpin {

LockAudit check_set(const std::vector<PackageFacts>& packages, const System& system,
                    const Version& /*python*/, const Cache& /*cache*/) {
  return {facts_version, check_linkage(packages, system)};
}

}  // namespace stackpin
