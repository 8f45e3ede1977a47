#pragma once

#include <string>

#include "report/report.hpp"
#include "util/file.hpp"

namespace stackpin {

/// A workflow command for the error, each finding and each failed check. Each is placed at the file
/// and line that its message names, or else at `input` if that is a file in the workspace.
std::string format_annotations(const Report& report, const std::string& input);

/// Adds a section to the step's summary, which GitHub drops whole if it grows too large.

void append_step_summary(const fs::path& path, const Report& report, const std::string& title);

}  // namespace stackpin
