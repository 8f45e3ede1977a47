#pragma once

#include "probe/host.hpp"
#include "probe/result.hpp"

namespace stackpin::probe {

/// Holds each GPU's bandwidths and NVLinks against those of the same model in this host.
void compare_siblings(const std::vector<NvidiaGpu>& gpus, Results& results);

/// Whether another process was seen to use the GPU, so that its speed says little.
bool is_shared(const Results& results, const NvidiaGpu& gpu);

/// Holds a GPU's firmware against that of the same boards in this host.
Result check_firmware(const Host& host, const NvidiaGpu& gpu);

}  // namespace stackpin::probe
