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

enum class Saving : std::uint8_t { what_locked, all_or_none };

/// Locks each cell, and writes the file. Where that is not written, the report has no LockResult.
void lock_cells(const std::vector<StackSource>& cells, const LockOptions& options, Report& report,
                const Context& context, Saving saving = Saving::what_locked);

/// Tells, offline, whether the lock still matches. `stack` is the argument that named the cells.
void check_cells(const std::vector<StackSource>& cells, const std::string& stack, Report& report,
                 const Context& context);

}  // namespace stackpin
