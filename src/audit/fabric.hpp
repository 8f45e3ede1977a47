#pragma once

#include "audit/audit.hpp"

namespace stackpin {

/// Whether NCCL's plug-in will load, and goes with the lock's NCCL, CUDA and libfabric. When it
/// does not, NCCL falls back to sockets with no error.
void check_fabric(const std::vector<LockedPackage>& packages, const AuditTarget& target,
                  std::vector<Finding>& findings);

}  // namespace stackpin
