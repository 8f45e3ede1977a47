#pragma once

#include <optional>

#include "formats/project.hpp"

namespace stackpin {

/// What a project depends on, with those of its extras and dependency groups that are wanted, in
/// the standard tables and in uv's and Poetry's.
Project read_pyproject(const ProjectRequest& request);

/// The same for the pyproject.toml beside a lock, which has settled the sources. Wanted names that
/// it lacks are passed over. Empty if there is no such file, or if it does not list dependencies.
Project read_pyproject_beside_lock(const ProjectRequest& request);

/// Whether the pyproject.toml in `folder` lists the dependencies of a project.
bool lists_dependencies(const fs::path& folder);

/// The name that the pyproject.toml in `folder` gives its project.
std::optional<std::string> project_name(const fs::path& folder);

}  // namespace stackpin
