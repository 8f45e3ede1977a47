#pragma once

#include <functional>
#include <optional>

#include "context/context.hpp"
#include "model/lock.hpp"

namespace stackpin {

/// Gives the versions that the lock will have, with these frameworks among them.
using SettleVersions = std::function<PackageVersions(const Strings& frameworks)>;

struct WheelOrder {
  std::string name;
  /// One with no pin gets today's.
  Source source;
  /// Where a source distribution is.
  std::string url;
  /// Called before a build against a framework or CUDA. Without it, the lock's versions stand.
  SettleVersions settle;
};

/// Puts in the cache a wheel for the lock's target, built against the lock's frameworks and CUDA.
///
/// Each source is built once for those, and found in the cache from then on. Pure Python is built
/// on this machine. Anything else is built by the engine, in the lock's own base and Python, with
/// a compiler added and no network.
LockedPackage make_wheel(const Lock& lock, const WheelOrder& order, const Context& context);

/// The wheel that was once made of this pinned source, if the cache still has it.
std::optional<LockedPackage> recall_wheel(const Lock& lock, const std::string& name,
                                          const Source& source, const Cache& cache);

/// What of the lock's packages this wheel's build depends on. It must be made again if that
/// changes.
std::string built_against(const Lock& lock, const LockedPackage& wheel);

/// The lock with these versions for its packages, which is all that a build reads of them.
Lock with_versions(Lock lock, const PackageVersions& versions);

}  // namespace stackpin
