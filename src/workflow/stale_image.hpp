#pragma once

#include <optional>

#include "context/context.hpp"
#include "engine/engine.hpp"
#include "model/lock_file.hpp"

namespace stackpin {

/// Whether an image, by the lock in it, was built from something other than `stack` as it is now.
/// Otherwise an old image, or another cell's, would pass in a stack's name. With no `lock`, only
/// the settings are compared.
bool is_stale(const std::optional<Lock>& of_image, const Stack& stack,
              const std::optional<LockFile>& lock);

/// An error if the files under the stack's [[copy]] sections are no longer those that the image
/// was built from, and a warning if that cannot be told.
std::optional<Finding> compare_copies(const Engine& engine, const std::string& image,
                                      const Stack& stack, const Context& context);

}  // namespace stackpin
