#pragma once

#include <optional>

#include "model/lock_file.hpp"

namespace stackpin {

/// Whether an image, by the lock in it, was built from something other than `stack` as it is now.
/// Otherwise an old image, or another cell's, would pass in a stack's name. With no `lock`, only
/// the settings are compared.
bool is_stale(const std::optional<Lock>& of_image, const Stack& stack,
              const std::optional<LockFile>& lock);

}  // namespace stackpin
