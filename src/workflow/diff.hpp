#pragma once

#include <string>
#include <vector>

#include "context/context.hpp"
#include "report/results.hpp"
#include "workflow/audit_input.hpp"

namespace stackpin {

/// Compares the locks that two arguments name. With no GPU named, every known architecture is
/// judged. Each loss is a finding: an error if it `fails_on_loss`, and otherwise a warning.
DiffResult diff_locks(const std::string& earlier, const std::string& later,
                      const AuditOptions& options, bool fails_on_loss, const Context& context);

}  // namespace stackpin
