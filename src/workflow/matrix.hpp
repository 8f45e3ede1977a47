#pragma once

#include <vector>

#include "context/context.hpp"
#include "formats/stack_source.hpp"

namespace stackpin {

/// The cells that can be locked, and would run on their target. Each other is a finding and, if it
/// `warns`, is told on standard error too.
std::vector<Cell> workable_cells(const std::vector<StackSource>& sources, bool warns,
                                 const Context& context);

}  // namespace stackpin
