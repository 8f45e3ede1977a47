#pragma once

#include "model/lock.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// Pins the archive that the stack names, and reads the build in it that suits the lock's base.
/// The archive at an address stays as `kept` has it.
FabricPlugin pin_fabric_plugin(const Lock& lock, const Lock& kept, const Cache& cache);

/// Fills in whether the lock's conda packages give the plug-in what it needs.
void link_fabric_plugin(FabricPlugin& plugin, const Lock& lock, const Cache& cache);

}  // namespace stackpin
