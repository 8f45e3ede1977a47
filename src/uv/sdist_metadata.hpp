#pragma once

#include <optional>
#include <string>

#include "store/download.hpp"

// Resolving with source distributions, and running none of their code.

namespace stackpin {

/// The Requires-Dist lines that a source distribution recorded when it was published. None where
/// only its build script could tell.
std::optional<Strings> recorded_requirements(const Download& sdist, const NetworkSettings& network,
                                             const Cache& cache);

/// Text for uv's settings, by which it takes these as a package's requirements and does not build
/// it to ask. An empty `version` stands for all that have no such text of their own.
std::string requirements_setting(const std::string& name, const std::string& version,
                                 const Strings& requirements);

}  // namespace stackpin
