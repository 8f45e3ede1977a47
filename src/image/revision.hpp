#pragma once

#include <optional>

#include "layers/environment.hpp"

namespace stackpin {

/// Of the git checkout that `folder` is in. None outside one, or with no git.
std::optional<Revision> find_revision(const fs::path& folder);

}  // namespace stackpin
