#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/check.hpp"
#include "model/finding.hpp"
#include "probe/host.hpp"
#include "util/error.hpp"
#include "util/timings.hpp"

namespace stackpin::probe {

struct Outcome {
  Exit status = Exit::yes;
  Timings timings;
  std::vector<Check> checks;
  std::vector<Finding> findings;
  std::optional<Host> host;
  /// What was wrong with the command line.
  std::string error;
};

inline constexpr const char* usage_hint = "see `stackpin-probe --help`";

/// One object, in ASCII.
std::string format_json(const Outcome& outcome);

std::string format_text(const Outcome& outcome);

/// "12.4" for 12040. Empty for 0.
std::string cuda_release(int version);

}  // namespace stackpin::probe
