#include "workflow/matrix.hpp"

#include <fmt/core.h>

#include "audit/audit.hpp"
#include "util/console.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

/// Why no runner should be paid for this cell, if there is a reason. What cannot be found out is
/// none, and is thrown.
std::optional<std::string> why_unworkable(const StackSource& source, Locker& locker,
                                          const Context& context) {
  // A parent's stale lock is a mistake to mend, not a fault of this cell.
  if (source.parent) {
    matching_lock(*source.parent);
  }
  std::optional<LockFile> whole = source.read_lock();
  if (!whole || !whole->first().has_facts() || !check_lock(source, whole).empty()) {
    try {
      std::vector<Finding> in_the_error;
      whole = locker.lock(source, context.with_findings(in_the_error)).lock;
    } catch (const Error& error) {
      if (error.status() != Exit::no || error.kind() == Error::Kind::file_replaced) {
        throw error.at(source.argument);
      }
      return error.what();
    }
  }
  for (const Lock& lock : whole->platforms) {
    const Audit audit =
        audit_packages(lock.packages, lock.audit.value_or(LockAudit()), AuditTarget::of(lock));
    if (const std::vector<Finding> errors = audit.errors(); !errors.empty()) {
      return errors[0].message;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Cell> workable_cells(const std::vector<StackSource>& sources, bool warns,
                                 const Context& context) {
  Locker locker({});
  std::vector<Cell> cells;
  for (const StackSource& source : sources) {
    if (const auto reason = why_unworkable(source, locker, context)) {
      context.findings.push_back({"cell-dropped", Severity::warning, "",
                                  fmt::format("dropped {}: {}", source.cell.name, *reason),
                                  "list it under `exclude` to drop it for good"});
      if (warns) {
        warn(context.findings.back().message);
      }
    } else {
      cells.push_back(source.cell);
    }
  }
  return cells;
}

}  // namespace stackpin
