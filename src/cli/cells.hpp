#pragma once

#include "cli/command.hpp"
#include "formats/stack_source.hpp"

namespace stackpin {

/// --cell and --shard.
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

}  // namespace stackpin
