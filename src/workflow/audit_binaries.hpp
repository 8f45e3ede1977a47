#pragma once

#include "workflow/audit_input.hpp"

namespace stackpin {

/// Whether a regular file is a wheel, a library or an image.
bool is_binary_input(const std::string& path);

/// Scans a wheel, a library, an environment, or an image in a file, an engine or a registry.
AuditSubject subject_of_binaries(const std::string& input, const AuditOptions& options,
                                 const Context& context);

}  // namespace stackpin
