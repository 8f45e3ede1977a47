#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "bisect/testbed.hpp"
#include "model/check.hpp"
#include "smoke/smoke_test.hpp"

namespace stackpin {

/// What is run on each set.
struct TrialOptions {
  /// Empty for the smoke tests.
  Strings command;
  DeviceChoice device = DeviceChoice::automatic;
  /// See SmokeOptions.
  Strings only;
  /// For the command, or for each check.
  std::optional<std::chrono::seconds> time_limit;
  /// The stack file's `test_env`.
  std::map<std::string, std::string> variables;

  /// Those, as a line of NAME=VALUE each.
  [[nodiscard]] std::string assignments() const;
};

struct Trial {
  CheckStatus status = CheckStatus::skip;
  /// The last words of a run that did not pass.
  std::string detail;
  Strings failed_checks;
};

/// Tries `lock`, which `testbed` holds. Where `suspects` names checks, those alone decide if they
/// can, which is quicker, and keeps to the failure that is sought.
Trial run_trial(Testbed& testbed, const Lock& lock, const TrialOptions& options,
                const Strings& suspects, Timings& timings);

}  // namespace stackpin
