#pragma once

#include <map>
#include <vector>

#include "context/context.hpp"
#include "report/results.hpp"

namespace stackpin {

/// Who asks for each package of a lock, by its name: the stack file, and the wheels' metadata.
using Dependents = std::map<std::string, std::vector<Dependency>>;

/// Takes metadata from the cache or the index, and downloads a wheel only where neither has it.
Dependents find_dependents(const Lock& lock, const Context& context);

/// What limits a package's version in the stack file, without asking for the package.
std::vector<Dependency> limits_in_stack(const Lock& lock, const std::string& name);

}  // namespace stackpin
