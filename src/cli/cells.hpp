#pragma once

#include <functional>

#include "cli/command.hpp"
#include "formats/stack_source.hpp"

namespace stackpin {

/// --cell and --shard, and the loop over what they choose.
class CellOptions {
 public:
  void declare(Options& options);

  /// A stack with no matrix gives itself.
  [[nodiscard]] std::vector<StackSource> open(const std::string& stack) const;

  /// For an input that is no matrix.
  void refuse(const std::string& input) const;

 private:
  CellChoice m_choice;
};

/// Each cell gets a report of its own, and its failure does not stop the rest. A stack with no
/// matrix gets `report` itself.
void for_each_cell(const std::vector<StackSource>& cells, Report& report, const Context& context,
                   const std::function<void(const StackSource&, Report&, const Context&)>& work);

}  // namespace stackpin
