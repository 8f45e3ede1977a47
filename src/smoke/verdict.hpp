#pragma once

#include <vector>

#include "model/check.hpp"
#include "smoke/session.hpp"

namespace stackpin {

struct SmokeResult {
  std::vector<Check> checks;
  std::vector<Finding> findings;
  PackageVersions packages;
};

/// Adds `attempts` to `result`, which holds the probe's checks if it ran. Green means proven: this
/// fails a check that ran on another device, and a run that shows nothing of the one asked for.
void judge(std::vector<Attempt> attempts, const Contents& contents, const RunSettings& settings,
           SmokeResult& result);

}  // namespace stackpin
