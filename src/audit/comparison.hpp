#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/lock_diff.hpp"
#include "model/lock_file.hpp"

namespace stackpin {

/// Compares two lock files by cell and by platform, from their own facts. A lock with no matrix is
/// one cell with no name, and is compared with each cell of the other. With no `gpus`, every
/// architecture of which we know a model is judged.
std::vector<Comparison> compare_locks(const CellLocks& before, const CellLocks& after,
                                      const std::vector<Gpu>& gpus);

/// A finding of that severity for each loss of coverage, and where a loss cannot be ruled out.
std::vector<Finding> find_losses(const std::vector<Comparison>& comparisons, Severity severity);

}  // namespace stackpin
