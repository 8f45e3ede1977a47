#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/check.hpp"
#include "model/lock_diff.hpp"

namespace stackpin {

/// One set that was tried.
struct BisectStep {
  /// How it differs from the good lock.
  std::vector<PinChange> pins;
  CheckStatus status = CheckStatus::skip;
  double seconds = 0;
  /// An interrupted run had tried it.
  bool resumed = false;
};

/// What a bisection has found so far.
struct Bisection {
  /// "env" or "image".
  std::string testbed;
  std::vector<BisectStep> steps;
  /// How many sets were left out since they do not resolve.
  std::size_t unresolved = 0;
  /// Empty until it has finished.
  std::vector<PinChange> culprits;
  /// How the good lock fails with the culprits.
  std::string failure;
  /// How the bad lock does without them.
  CheckStatus rest = CheckStatus::skip;
};

}  // namespace stackpin
