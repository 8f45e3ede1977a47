#pragma once

#include "model/stack.hpp"
#include "python/requirement.hpp"

// Each gives a value whose paths started at the folder `from`, as it is written in the folder `to`.

namespace stackpin {

Source rebased(Source source, const fs::path& from, const fs::path& to);
Requirement rebased(Requirement requirement, const fs::path& from, const fs::path& to);

/// From the stack's own folder.
Stack rebased(Stack stack, const fs::path& to);

}  // namespace stackpin
