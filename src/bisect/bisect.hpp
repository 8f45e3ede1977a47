#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bisect/trial.hpp"
#include "context/context.hpp"
#include "model/bisection.hpp"
#include "util/timings.hpp"

namespace stackpin {

enum class TestbedChoice : std::uint8_t { automatic, environment, image };

struct BisectOptions {
  TrialOptions trial;
  TestbedChoice testbed = TestbedChoice::automatic;
  /// Forgets what an interrupted run had tried.
  bool restart = false;
};

/// Finds the fewest changes from `good` to `bad` that fail, and fills in `result` as it goes.
/// Throws unless `good` passes and `bad` fails.
void bisect(Lock good, Lock bad, const BisectOptions& options, Bisection& result,
            const Context& context);

}  // namespace stackpin
