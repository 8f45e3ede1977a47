#pragma once

#include "workflow/audit_input.hpp"

// Inputs of an audit that name wheels, which are resolved and scanned where a lock lacks facts.

namespace stackpin {

AuditSubject subject_of_stack(const StackSource& source, const AuditOptions& options,
                              const Context& context);
AuditSubject subject_of_lock(const std::string& path, const AuditOptions& options,
                             const Context& context);
/// A requirements file, or another tool's project or lock.
AuditSubject subject_of_project(const std::string& argument, const AuditOptions& options,
                                const Context& context);

}  // namespace stackpin
