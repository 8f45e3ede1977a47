#pragma once

#include <functional>

#include "formats/project.hpp"

namespace stackpin {

/// Gives a stack the pins of another tool's lock, which `read` reads for one platform. What the
/// project itself asks for goes into `packages`, by name alone.
void follow_lock(const std::function<const Project&(const Platform&)>& read, Stack& stack);

}  // namespace stackpin
