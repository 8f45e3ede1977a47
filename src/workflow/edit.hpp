#pragma once

#include "context/context.hpp"
#include "report/report.hpp"

namespace stackpin {

struct EditRequest {
  /// The path of a stack file.
  std::string stack;
  Strings to_add;
  Strings to_remove;
  /// Leaves the lock as it is, and so drifted.
  bool no_lock = false;
};

/// Edits `packages` and locks. The stack file changes only if that succeeds.
void edit_stack(const EditRequest& request, Report& report, const Context& context);

}  // namespace stackpin
