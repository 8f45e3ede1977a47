#pragma once

#include <string>
#include <vector>

#include "model/stack.hpp"
#include "store/cache.hpp"

// An image records what its [[copy]] sections held, so that `test` can tell when it is stale.

namespace stackpin {

inline constexpr const char* copies_label = "stackpin.copies";

/// A digest of the names, kinds and contents of the files to copy. stackpin's own results do not
/// count, since a build and its tests write them. `left_out` is as for build_copy_layers().
std::string digest_of_copies(const Stack& stack, std::vector<fs::path> left_out,
                             const Cache& cache);

/// The stack with that digest among its labels, if it copies anything.
Stack with_copies_label(Stack stack, const std::vector<fs::path>& left_out, const Cache& cache);

/// The files in which two such digests differ. Empty unless this cache has seen both.
Strings changed_copies(const std::string& before, const std::string& now, const Cache& cache);

}  // namespace stackpin
