#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/matrix.hpp"

#include "model/stack.hpp"

namespace stackpin {

/// What a stack file says, for one of its cells if it has a matrix.
struct StackDefinition {
  Stack stack;
  Cell cell;
  /// Variables for `test`. No lock has them, so cells that differ in these share one image.
  std::map<std::string, std::string> test_env;
  /// Searched first in nightly mode. Empty for none.
  std::string nightly_index;
  /// The files under `requirements`.
  std::vector<fs::path> requirements_files;

  /// The stack as it would be with that `mode`.
  [[nodiscard]] Stack in_mode(Mode mode) const;
};

/// Opens the stack that `extends` names.
using OpenParent = std::function<StackDefinition(const std::string& reference)>;

/// Reads a stack file's text. `file_name` starts each error, with the line.
std::vector<StackDefinition> parse_stack_definitions(std::string_view text,
                                                     const std::string& file_name,
                                                     const OpenParent& open_parent);

}  // namespace stackpin
