#pragma once

#include "audit/audit.hpp"

namespace stackpin {

/// The grid, the oldest driver, and the findings about GPUs and drivers. With no GPU in the
/// target, the grid shows some common ones, and only a given driver is judged.
Audit audit_hardware(std::vector<LockedPackage> packages, const FileUses& uses,
                     const AuditTarget& target);

}  // namespace stackpin
