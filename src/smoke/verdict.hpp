#pragma once

#include <vector>

#include "model/check.hpp"
#include "smoke/session.hpp"

namespace stackpin {

struct SmokeResult {
  std::vector<Check> checks;
  std::vector<Finding> findings;
  PackageVersions packages;
  /// "cpu", "gpu" or "tpu". Empty where no check was tried.
  std::string device;
  /// Whether the subject is meant for an accelerator.
  bool needs_gpu = false;
  /// What the probe saw, if it ran.
  std::optional<Host> host;
  /// The commands that were given for this run, and that the subject's own lock lacks.
  std::vector<UserTest> given_commands;
  /// The names of its own commands that those took the place of.
  Strings replaced_commands;
};

/// Adds `attempts` to `result`, which holds the probe's checks if it ran. Green means proven: this
/// fails a check that ran on another device, and a run that shows nothing of the one asked for.
void judge(std::vector<Attempt> attempts, const Contents& contents, const RunSettings& settings,
           SmokeResult& result);

}  // namespace stackpin
