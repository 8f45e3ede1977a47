#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "util/version.hpp"

namespace stackpin {

struct Gpu {
  /// The model ("H100") or, where only a capability was given, that ("sm_90").
  std::string name;
  /// Empty for an AMD GPU.
  Version capability;
  /// "gfx942". Empty for an NVIDIA GPU.
  std::string amd_processor;

  [[nodiscard]] bool is_amd() const { return !amd_processor.empty(); }

  /// "H100 (sm_90)".
  [[nodiscard]] std::string describe() const;

  /// Reads a model as people and nvidia-smi spell it, a capability, or a cloud instance type.
  /// Throws an Error with the nearest valid spelling.
  static Gpu parse(std::string_view text);

  /// A GPU as its driver describes it. Unless the table has that model with that capability, it
  /// is named after the capability.
  static Gpu reported(std::string_view model, const Version& capability);

  bool operator==(const Gpu&) const = default;
};

/// Reads "550", "R550", "550.x" or "535.104.05", and gives the numbers alone. Throws an Error.
std::string parse_driver(std::string_view text);

/// The hardware that a stack must run on.
struct Target {
  /// Sorted by capability and name, with no repeats. Never empty.
  std::vector<Gpu> gpus;
  /// The oldest driver.
  std::optional<std::string> driver;

  void add(const Gpu& gpu);

  /// "A100, H100 with driver 550".
  [[nodiscard]] std::string describe() const;

  bool operator==(const Target&) const = default;
};

}  // namespace stackpin
