#pragma once

#include "audit/audit.hpp"

// NVIDIA's container toolkit refuses to start an image on a host that fails its
// NVIDIA_REQUIRE_CUDA, whatever the wheels need.

namespace stackpin {

/// What the lock's image will ask of a host. Empty for nothing.
std::string cuda_requirement_of(const Lock& lock);

void check_cuda_requirement(const AuditTarget& target, std::vector<Finding>& findings);

}  // namespace stackpin
