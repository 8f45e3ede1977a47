#pragma once

#include "util/file.hpp"
#include "util/text.hpp"
#include "util/version.hpp"

namespace stackpin {

struct RequirementsFile {
  Strings requirements;
  Strings constraints;
  Strings indexes;
  /// As a pyproject.toml writes it.
  std::string requires_python;

  /// The Python to start with: the usual one, unless `requires_python` rules it out.
  [[nodiscard]] Version python() const;
};

/// Whether this is a pyproject.toml, perhaps with extras after it: "pyproject.toml[gpu,test]".
bool is_pyproject(const std::string& path);

/// Reads a pip requirements file with those that it names by -r and -c, a pasted listing, or a
/// pyproject.toml. Hashes are dropped, and options other than indexes are passed over with a
/// warning. The paths of local packages come out as seen from `folder`.
RequirementsFile read_requirements_file(const fs::path& path, const fs::path& folder);

}  // namespace stackpin
