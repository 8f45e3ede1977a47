#pragma once

#include <string>
#include <string_view>

#include "model/lock_file.hpp"

namespace stackpin {

/// Reads a lock file of either kind.
CellLocks read_cell_locks(std::string_view text, const std::string& file_name);

/// A matrix's file holds each wheel, conda package and base once, and the cells name them.
std::string format_cell_locks(const CellLocks& locks);

}  // namespace stackpin
