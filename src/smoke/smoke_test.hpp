#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

#include "smoke/verdict.hpp"
#include "util/timings.hpp"

namespace stackpin {

/// `gpu` stands for any accelerator.
enum class DeviceChoice : std::uint8_t { automatic, cpu, gpu };

struct SmokeOptions {
  DeviceChoice device = DeviceChoice::automatic;
  /// Its commands and waivers count beside those of the subject's own lock, its target in place of
  /// that one's, and its frameworks must be installed.
  std::optional<Stack> stack;
  /// Judges the subject before any check runs. After an error, none does.
  std::function<std::vector<Finding>(const Contents&)> vet;
  /// Checks, or groups of them such as "torch". Empty for all.
  Strings only;
  std::chrono::seconds limit_per_check = {};
};

/// Runs the smoke tests. The run has passed if no check failed and no finding is an error.
SmokeResult smoke_test(Subject& subject, const SmokeOptions& options, Timings& timings);

}  // namespace stackpin
