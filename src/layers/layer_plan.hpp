#pragma once

#include <vector>

#include "model/lock.hpp"

namespace stackpin {

/// The wheels of one layer, sorted by name.
using WheelGroup = std::vector<LockedPackage>;

/// Divides wheels among layers, from the bottom up.
///
/// A large wheel, or one of NVIDIA's, gets a layer of its own, which other stacks then share.
/// The rest are spread over a few layers by a hash of the name, so that changing one rebuilds one.
/// Engines reuse a layer only when all below it match, so NVIDIA's, which change least, go first.
std::vector<WheelGroup> plan_layers(const std::vector<LockedPackage>& packages);

/// Divides wheels among a few layers of bytecode, by the same hash of the name.
std::vector<WheelGroup> plan_bytecode_layers(const std::vector<LockedPackage>& packages);

bool is_nvidia(const LockedPackage& package);

}  // namespace stackpin
