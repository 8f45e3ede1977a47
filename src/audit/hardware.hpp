#pragma once

#include "audit/audit.hpp"

namespace stackpin {

/// The grid, the oldest driver, and the findings about GPUs and drivers. With no GPU in the
/// target, the grid shows some common ones, and only a given driver is judged.
Audit audit_hardware(const std::vector<LockedPackage>& packages, const AuditTarget& target);

}  // namespace stackpin
