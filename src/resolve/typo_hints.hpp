#pragma once

#include "model/lock.hpp"
#include "util/error.hpp"

// Typos in requirements that are well formed, and so show only once they have been resolved.

namespace stackpin {

/// The resolver's error, with a closer hint if it names a requirement that looks like a typo.
Error with_typo_hint(const Error& error, const Stack& stack);

/// A warning for each index of one build, such as cu116, that no package of that build came from.
/// Like pip, uv goes on to the next index when one is too old for a requirement.
Strings unused_build_indexes(const Lock& lock);

}  // namespace stackpin
