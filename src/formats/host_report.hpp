#pragma once

#include <string>
#include <string_view>

#include "model/host.hpp"
#include "util/file.hpp"

// The one reader of what `stackpin-probe --json` and `stackpin doctor --json` print.

namespace stackpin {

/// `source` names the text in errors.
HostReport parse_host_report(std::string_view text, const std::string& source);

/// Leaves the host unread, so it also takes the report of a run that failed early. Throws the cause
/// alone, which is an Error of the kind unknown_schema for a newer probe's report.
ProbeVerdict probe_verdict_from_json(const nlohmann::ordered_json& report);

/// The NVIDIA GPUs and the driver in a saved report. Throws an Error if it has no such GPU.
Target target_of_host_report(const fs::path& file);

}  // namespace stackpin
