#include "cli/cells.hpp"

#include "formats/cell_selection.hpp"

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

}  // namespace stackpin
