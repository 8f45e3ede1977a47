#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/lock.hpp"

namespace stackpin {

/// The lock that GOOD or BAD names: that of this machine's platform, where there is a choice.
/// `cell` is empty unless --cell was given.
Lock read_lock_to_bisect(const std::string& argument, const std::string& cell,
                         std::vector<Finding>& findings);

/// The `test_env` of a stack file. A lock has none, and a stack in a git revision is not read for
/// it.
std::map<std::string, std::string> test_variables_of(const std::string& argument,
                                                     const std::string& cell);

}  // namespace stackpin
