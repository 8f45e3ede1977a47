#pragma once

#include <functional>
#include <vector>

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "report/report.hpp"

namespace stackpin {

/// Each cell gets a report of its own, and its failure does not stop the rest. A stack with no
/// matrix gets `report` itself.
void for_each_cell(const std::vector<StackSource>& cells, Report& report, const Context& context,
                   const std::function<void(const StackSource&, Report&, const Context&)>& work);

}  // namespace stackpin
