#include "cli/cells.hpp"

#include <fmt/core.h>

#include "formats/cell_selection.hpp"
#include "util/console.hpp"
#include "util/interrupt.hpp"

namespace stackpin {

void CellOptions::declare(Options& options) {
  options.repeatable("--cell", "C", m_choice.filters,
                     "Only this cell of the matrix: its name, or AXIS=VALUE");
  options.option("--shard", "I/N", m_choice.shard, "Only the Ith of N parts of the matrix");
}

void CellOptions::refuse(const std::string& input) const {
  if (!m_choice.filters.empty() || m_choice.shard) {
    throw Error(Exit::bad_input, input + " is not a stack with a [matrix]",
                "leave out --cell and --shard");
  }
}

std::vector<StackSource> CellOptions::open(const std::string& stack) const {
  std::vector<StackSource> all = StackSource::open_cells(stack);
  if (all[0].cell.name.empty()) {
    refuse(stack);
    return all;
  }
  return select_cells(std::move(all), m_choice);
}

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
    } catch (const Error& error) {
      part.error = error;
    }
    throw_if_interrupted();
  }
  gather_cells(report);
}

}  // namespace stackpin
