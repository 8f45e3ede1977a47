#pragma once

#include <string>
#include <vector>

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "report/report.hpp"
#include "resolve/locker.hpp"

namespace stackpin {

/// The options, with really importing each set as their trial.
LockOptions with_imports(LockOptions options, const Context& context);

/// Locks each cell, and writes the file.
void lock_cells(const std::vector<StackSource>& cells, const LockOptions& options, Report& report,
                const Context& context);

/// Tells, offline, whether the lock still matches. `stack` is the argument that named the cells.
void check_cells(const std::vector<StackSource>& cells, const std::string& stack, Report& report,
                 const Context& context);

}  // namespace stackpin
