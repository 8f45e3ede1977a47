#pragma once

#include <map>
#include <vector>

#include "context/context.hpp"
#include "report/results.hpp"

namespace stackpin {

/// Who asks for each package of a lock, by its name: the stack file, and the wheels' metadata.
using Dependents = std::map<std::string, std::vector<Dependency>>;

/// Brings the METADATA of each wheel of an index into the cache. It downloads a whole wheel only
/// where the index does not serve that file beside it.
void fetch_metadata(const Lock& lock, const Context& context);

/// The text of each METADATA that the cache has, by package.
std::map<std::string, std::string> cached_metadata(const Lock& lock, const Cache& cache);

Dependents find_dependents(const Lock& lock, const std::map<std::string, std::string>& metadata);

/// The same, after fetching or building whatever that needs.
Dependents find_dependents(Lock lock, const Context& context);

/// What limits a package's version in the stack file, without asking for the package.
std::vector<Dependency> limits_in_stack(const Lock& lock, const std::string& name);

}  // namespace stackpin
