#include "workflow/cells.hpp"

#include <fmt/core.h>

#include "util/console.hpp"
#include "util/interrupt.hpp"

namespace stackpin {

void for_each_cell(const std::vector<StackSource>& cells, Report& report, const Context& context,
                   const std::function<void(const StackSource&, Report&, const Context&)>& work) {
  if (cells.at(0).cell.name.empty()) {
    work(cells[0], report, context);
    return;
  }
  // A damaged lock is one error, not one for each cell.
  cells[0].store->locks();
  for (const StackSource& source : cells) {
    Report& part =
        report.cells.emplace_back(CellReport{source.cell, {.strict = report.strict}}).report;
    say(fmt::format("[{}/{}] {}", report.cells.size(), cells.size(), source.cell.name));
    try {
      work(source, part, {part.timings, part.findings, context.engine, context.lazy_cache});
    } catch (const std::exception& failure) {
      part.error = as_error(failure);
    }
    throw_if_interrupted();
  }
  gather_cells(report);
}

}  // namespace stackpin
