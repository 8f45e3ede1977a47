#pragma once

#include "util/file.hpp"

namespace stackpin {

/// Unpacks a zip or tar file, with any compression, into `folder`. An entry that would land outside
/// it is an Error.
void unpack_archive(const fs::path& archive, const fs::path& folder);

}  // namespace stackpin
