#pragma once

#include <vector>

#include "formats/stack_source.hpp"

namespace stackpin {

/// Those of a matrix's cells that `choice` picks. Throws rather than give none.
std::vector<StackSource> select_cells(std::vector<StackSource> all, const CellChoice& choice);

}  // namespace stackpin
