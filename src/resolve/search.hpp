#pragma once

#include <vector>

#include "model/lock.hpp"
#include "resolve/candidates.hpp"

namespace stackpin {

struct WheelSet {
  /// Sorted by name.
  std::vector<LockedPackage> packages;
  std::optional<LockAudit> audit;
};

/// The newest wheels that have no error on the target of `lock`, which has none yet.
///
/// uv proposes a set, and the audit judges it, by the cheapest evidence first: facts that are
/// shipped or were in the `previous` lock, then a scan of the stack's own packages, then of all. A
/// wheel that cannot run is ruled out for good. A pair that does not fit has several remedies,
/// which are tried singly before together. The findings say what was passed over, and what the last
/// set showed.
WheelSet choose_for_target(const Lock& lock, const Lock& previous, Candidates& candidates,
                           const Context& context);

}  // namespace stackpin
