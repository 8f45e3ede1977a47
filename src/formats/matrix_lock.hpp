#pragma once

#include <map>
#include <string>
#include <string_view>

#include "model/lock.hpp"

namespace stackpin {

/// By the cell's name. A stack with no matrix has one, named "".
using CellLocks = std::map<std::string, Lock>;

/// Reads a lock file of either kind.
CellLocks read_cell_locks(std::string_view text, const std::string& file_name);

/// A matrix's file holds each wheel, conda package and base once, and the cells name them.
std::string format_cell_locks(const CellLocks& locks);

}  // namespace stackpin
