#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hardware/target.hpp"
#include "model/check.hpp"
#include "util/text.hpp"

namespace stackpin {

/// The machine that a test ran on. Its GPUs and driver are known only where the probe ran.
struct TestHost {
  struct Card {
    /// As the driver spells it.
    std::string name;
    std::string capability;
  };

  std::string name;
  std::string kernel;
  std::string driver;
  std::vector<Card> cards;

  /// With no repeats.
  [[nodiscard]] std::vector<Gpu> models() const;
};

/// What one run of `test --attest` says of an image.
struct TestRecord {
  /// `unchecked` is one that no key was given for.
  enum class Signature : std::uint8_t { none, unchecked, verified, rejected };

  /// The digest of its statement.
  std::string id;
  /// By the runner's clock, and so only to show.
  std::string time;
  bool passed = false;
  bool has_warnings = false;
  /// "cpu", "gpu" or "tpu". Empty where no check was tried.
  std::string device;
  std::string platform;
  /// Whether the image is meant for an accelerator.
  bool needs_gpu = false;
  /// Why a pass proves less than the whole image. Empty for a whole run.
  std::string partial;
  TestHost host;
  std::vector<Check> checks;
  /// A digest of the variables and commands that were given for the run. Empty for none.
  std::string variables;
  /// The failures that were on record when it began.
  Strings after;
  Signature signature = Signature::none;

  /// "H100 with driver 580.65", "the CPU".
  [[nodiscard]] std::string place() const;
};

const char* name_of(TestRecord::Signature signature);

}  // namespace stackpin
