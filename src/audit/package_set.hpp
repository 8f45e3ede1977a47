#pragma once

#include <vector>

#include "audit/system.hpp"
#include "binary/package_facts.hpp"
#include "model/lock.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// Whether the packages fit each other and the system: what they import, load and compile. The
/// result holds for any hardware. `python` is empty where it is not known.
LockAudit check_set(const std::vector<PackageFacts>& packages, const System& system,
                    const Version& python, const Cache& cache);

}  // namespace stackpin
