#pragma once

#include "formats/project.hpp"
#include "workflow/audit_input.hpp"

namespace stackpin {

/// Another tool's file as a scanned and audited lock, on no base. A lock's own files are taken, and
/// anything else is resolved as its installer would. No package's code is run.
Lock lock_of_project(const std::string& argument, const AuditOptions& options,
                     const Context& context);

}  // namespace stackpin
