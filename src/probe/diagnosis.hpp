#pragma once

#include <vector>

#include "probe/host.hpp"
#include "probe/result.hpp"

namespace stackpin::probe {

/// Whether CUDA starts and sees a GPU and, if it does not, the likeliest cause.
Result check_driver(const Host& host, const std::string& root);

/// Compares the GPUs that CUDA, NVML and the PCI bus have, where CUDA works.
void account_for_gpus(const Host& host, Result& result);

/// What a failed driver call says of a GPU that was listed.
Trouble trouble_of_status(int status);

/// Whether CUDA's failure to start may be the doing of one GPU, so that the others could work.
bool may_be_one_gpus_fault(const Host& host);

/// What will trouble a framework or a container here, although kernels run.
std::vector<Finding> check_surroundings(const Host& host, const std::string& root);

/// `acs` and `peer-memory`, where the host has devices that copy to a GPU directly.
Results check_gpudirect(const Host& host, const std::string& root);

}  // namespace stackpin::probe
