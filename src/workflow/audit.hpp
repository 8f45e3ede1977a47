#pragma once

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "report/report.hpp"
#include "workflow/audit_input.hpp"

namespace stackpin {

/// Audits a lock, requirements file, wheel, library, environment or image.
void audit_input(const std::string& input, const AuditOptions& options, Report& report,
                 const Context& context);

void audit_cells(const std::vector<StackSource>& cells, const AuditOptions& options, Report& report,
                 const Context& context);

}  // namespace stackpin
