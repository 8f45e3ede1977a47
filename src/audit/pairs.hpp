#pragma once

#include "audit/audit.hpp"

namespace stackpin {

/// Applies the rules on which versions go together. It needs only names and versions.
void check_pairs(const std::vector<LockedPackage>& packages, const AuditTarget& target,
                 std::vector<Finding>& findings);

}  // namespace stackpin
