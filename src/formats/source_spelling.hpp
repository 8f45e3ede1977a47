#pragma once

#include "python/source.hpp"
#include "util/file.hpp"

namespace stackpin {

// Other tools give a source in several fields. Any but the first of each may be empty.

Source git_source(const std::string& address, const std::string& revision,
                  const std::string& subdirectory);
Source archive_source(const std::string& address, const std::string& sha256,
                      const std::string& subdirectory);
/// `path` is absolute, or starts at `folder`.
Source local_source(const fs::path& path, const fs::path& folder);

}  // namespace stackpin
