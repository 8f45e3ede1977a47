#include "workflow/lock.hpp"

#include <fmt/core.h>

#include "workflow/cells.hpp"
#include "workflow/import_trial.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

/// A stack with no matrix has its result already.
template <typename Type>
Type& result_of_whole(Report& report) {
  return report.cells.empty() ? std::get<Type>(report.result) : report.result.emplace<Type>();
}

}  // namespace

LockOptions with_imports(LockOptions options, const Context& context) {
  options.trial = [sandbox = std::make_shared<ImportSandbox>(context), timings = &context.timings](
                      const Lock& lock) { return try_imports(lock, *sandbox, *timings); };
  return options;
}

void lock_cells(const std::vector<StackSource>& cells, const LockOptions& options, Report& report,
                const Context& context, Saving saving) {
  Locker locker(options);
  std::size_t locked = 0;
  for_each_cell(
      cells, report, context, [&](const StackSource& source, Report& part, const Context& of_cell) {
        const auto [file, changes] = locker.lock(source, of_cell);
        locker.stage(source, file);
        const Lock& lock = file.first();
        part.result =
            LockResult{lock.versions(), lock.packages.size(), total_size(lock.packages), changes};
        ++locked;
      });
  if (saving == Saving::all_or_none ? locked == cells.size() : locked > 0) {
    auto& result = result_of_whole<LockResult>(report);
    result.path = cells[0].lock_path;
    result.file_changed = locker.save();
  }
}

void check_cells(const std::vector<StackSource>& cells, const std::string& stack, Report& report,
                 const Context& context) {
  const PhaseTimer timer(report.timings, "check");
  for_each_cell(cells, report, context,
                [](const StackSource& source, Report& part, const Context& /*of_cell*/) {
                  const std::optional<LockFile> lock = source.read_lock();
                  part.findings = check_lock(source, lock);
                  if (lock && part.findings.empty()) {
                    note_if_unaudited(source, *lock, part.findings);
                  }
                  part.result = LockCheckResult{lock ? std::optional(lock->first().versions())
                                                     : std::nullopt};
                });
  if (const Strings stale = cells[0].store->stale_cells();
      !stale.empty() && !has_error(report.findings)) {
    report.findings.push_back({"lock-drift", Severity::error, "",
                               "the lock has cells that the matrix has not: " + join_some(stale, 4),
                               fmt::format("run `stackpin lock {}`", stack)});
  }
  auto& result = result_of_whole<LockCheckResult>(report);
  result.lock_name = cells[0].lock_name();
  result.stack_name = stack;
}

}  // namespace stackpin
