#pragma once

#include <optional>
#include <set>

#include "formats/project.hpp"
#include "util/toml_reader.hpp"

namespace stackpin {

// The parts of a pyproject.toml that one tool defines.

/// Poetry's dependencies for the extras and groups in `values`. Where [project] has given the
/// project its requirements, these only say more of them.
void add_poetry_tables(const TomlReader& file, const MarkerValues& values, Project& project);

/// The names under Poetry's "extras" or "group".
std::set<std::string> poetry_sets(const TomlReader& file, std::string_view kind);

/// uv's constraints, overrides and indexes, from the pyproject.toml of a workspace's root.
void add_uv_settings(const TomlReader& root, Project& project);

/// Gives the project's requirements their [tool.uv.sources]: those of `file`, or else of `root`.
void apply_uv_sources(const TomlReader& file, const TomlReader& root, const MarkerValues& values,
                      Project& project);

/// None, with a sentence in `project`, for an address that a lock may not hold.
std::optional<std::string> keepable_index(const std::string& address, const std::string& name,
                                          Project& project);

/// Throws if the package has another.
void tie_to_index(const std::string& package, const std::string& index, Project& project);

}  // namespace stackpin
