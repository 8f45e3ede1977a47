#pragma once

#include "context/context.hpp"
#include "resolve/parent.hpp"

namespace stackpin {

/// Reads what the first python3 on the base's PATH has installed. It needs all the base's layers.
ParentImage read_parent_image(Lock lock, const Context& context);

}  // namespace stackpin
