#pragma once

#include <vector>

#include "model/lock.hpp"
#include "store/download.hpp"
#include "uv/index_settings.hpp"

namespace stackpin {

/// Asks the user's indexes where some of a lock's files are. For a package that was built, that
/// is its source distribution.
std::vector<Download> find_addresses(const Lock& lock, const std::vector<LockedPackage>& packages,
                                     const IndexSettings& settings);

}  // namespace stackpin
