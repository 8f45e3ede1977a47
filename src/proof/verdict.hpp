#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/test_record.hpp"

namespace stackpin {

/// Where an image must have passed. With no GPU, driver or device, that is on an accelerator if it
/// is meant for one, and no failure may stand anywhere.
struct Demand {
  std::vector<Gpu> gpus;
  /// All of a version, or its start.
  std::optional<std::string> driver;
  /// "cpu", or "gpu" for any accelerator.
  std::string device;
  /// Those that need proof. A GPU that is named may have been on any one of them.
  Strings platforms;
  /// Whether only a pass with a verified signature counts. A failure counts however it is signed.
  bool needs_signature = false;
};

/// An error for each part of the demand that the records do not meet.
std::vector<Finding> judge_records(const std::vector<TestRecord>& records, const Demand& demand);

}  // namespace stackpin
