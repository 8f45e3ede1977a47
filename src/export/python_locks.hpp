#pragma once

#include <string>
#include <vector>

#include "model/lock.hpp"

// One platform's lock, in the forms that other tools read. `folder` is where the file will be,
// from which a local source's path is given.

namespace stackpin {

/// As pip takes it, with the commit of a git source.
std::string pinned_address(const Source& source);

/// "numpy==2.0", which scanners read. But ==1.0 also takes 1.0+cu128, and an index other than the
/// public one may have such a build of a GPU package. That package is then pinned with ===.
std::string exact_pin(const LockedPackage& package, bool names_indexes);

/// pip refuses to mix hashes with a git commit or a folder. With one of those there are none, and a
/// finding says so.
std::string export_requirements(const Lock& lock, const fs::path& folder,
                                std::vector<Finding>& findings);

/// PEP 751. It needs each file's address, so it asks the user's indexes.
std::string export_pylock(const Lock& lock, const fs::path& folder);

}  // namespace stackpin
