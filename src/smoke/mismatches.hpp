#pragma once

#include <vector>

#include "model/finding.hpp"
#include "model/host.hpp"
#include "smoke/contents.hpp"

// A pass says something of a stack only as far as the subject is that stack. These are warnings,
// since a vendor's image may well be tested with the commands of a stack that it is not.

namespace stackpin {

/// Against the image's own lock.
std::vector<Finding> differences_from_own_lock(const Contents& contents);

/// Against the stack that inspect_contents() was given, and that stack's lock if it has one.
std::vector<Finding> differences_from_stack(const Contents& contents, const Stack& stack,
                                            const Lock* lock);

/// Warns where the host has no GPU of any of the target's architectures.
std::vector<Finding> differences_from_target(const Target& target, const Host& host);

}  // namespace stackpin
