#pragma once

#include <optional>

#include "python/requirement.hpp"
#include "util/file.hpp"

namespace stackpin {

struct Project {
  std::vector<Requirement> requirements;
  /// Version specifiers. Empty for any Python.
  std::string python;
};

/// What a project depends on, with those of its extras and dependency groups that are `wanted`.
Project read_pyproject(const fs::path& path, const Strings& wanted);

/// The name that the pyproject.toml in `folder` gives its project.
std::optional<std::string> project_name(const fs::path& folder);

}  // namespace stackpin
