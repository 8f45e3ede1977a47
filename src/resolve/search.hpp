#pragma once

#include "model/lock.hpp"
#include "resolve/candidates.hpp"
#include "resolve/system_mender.hpp"

namespace stackpin {

/// Runs a set in which the audit has found no error, and gives what that showed.
using SetTrial = std::function<std::vector<Finding>(const Lock&)>;

/// `lock`, which has no wheels yet, with the newest that have no error on its target, the Debian
/// packages that those need, and their audit.
///
/// uv proposes a set, and the audit judges it, by the cheapest evidence first: facts that are
/// shipped or were in the `previous` lock, then a scan of the stack's own packages, then of all. A
/// wheel that cannot run is ruled out for good. A pair that does not fit has several remedies,
/// which are tried singly before together. The findings say what was passed over, and what the last
/// set showed. A `trial`, if there is one, has the last word on each set.
Lock choose_for_target(const Lock& lock, const Lock& previous, Candidates& candidates,
                       SystemMender& mender, const SetTrial& trial, const Context& context);

}  // namespace stackpin
