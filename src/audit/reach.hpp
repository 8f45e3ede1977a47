#pragma once

#include <string>
#include <vector>

#include "model/lock.hpp"
#include "model/support.hpp"

namespace stackpin {

/// GPUs that run the same code.
struct Architecture {
  /// Named after the architecture: "sm_90" or "gfx942".
  Gpu gpu;
  Strings models;
};

/// Those of `gpus` or, if it is empty, of every model that we know. The oldest come first.
std::vector<Architecture> architectures_of(std::vector<Gpu> gpus);

/// How a whole lock runs on one GPU, with the driver that suits it best.
struct LockSupport {
  Support support = Support::none;
  /// Those that are no better than that. Empty for `native`.
  Strings packages;
};

LockSupport support_of(const Lock& lock, const Gpu& gpu);

}  // namespace stackpin
