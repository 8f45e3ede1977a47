#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/lock.hpp"
#include "model/support.hpp"

namespace stackpin {

/// One pin that differs between two locks.
struct PinChange {
  enum class Kind : std::uint8_t { wheel, conda, system, python, base };

  Kind kind = Kind::wheel;
  std::string name;
  /// Empty on the side that lacks it. Where the versions are equal, each says how it differs.
  std::string from;
  std::string to;

  /// "jax 0.6.2 -> 0.8.0", "added x 1.0" or "removed y 2.0 (conda)".
  [[nodiscard]] std::string str() const;

  bool operator==(const PinChange&) const = default;
};

const char* name_of(PinChange::Kind kind);

/// Python and the base, then the wheels, conda's packages and Debian's. `Lock()` stands for none.
std::vector<PinChange> compare_pins(const Lock& before, const Lock& after);

/// An architecture on which two locks run differently.
struct GpuChange {
  enum class Kind : std::uint8_t { lost, gained, changed };

  Kind kind = Kind::changed;
  /// "sm_70" or "gfx942".
  std::string architecture;
  Strings models;
  Support from = Support::none;
  Support to = Support::none;
  /// Those that hold the later lock down to `to`.
  Strings packages;

  /// "sm_70 (V100, V100S, Titan V)".
  [[nodiscard]] std::string title() const;

  bool operator==(const GpuChange&) const = default;
};

const char* name_of(GpuChange::Kind kind);

/// What is compared of each lock as a whole.
struct LockTotals {
  bool exists = false;
  /// Without them, nothing is known of its GPUs and its driver.
  bool has_facts = false;
  /// Of the wheels and conda's packages. A lock does not hold the size of its base.
  std::uint64_t download_size = 0;
  std::optional<unsigned> oldest_driver;
  std::optional<unsigned> target_driver;

  bool operator==(const LockTotals&) const = default;
};

struct LockDiff {
  LockTotals before;
  LockTotals after;
  std::vector<PinChange> pins;
  std::vector<GpuChange> gpus;

  bool operator==(const LockDiff&) const = default;
};

/// One cell of two lock files, on one platform.
struct Comparison {
  /// Empty where there is no matrix.
  std::string cell;
  std::string platform;
  LockDiff diff;
};

/// Each distinct diff, with a label for the cells and platforms that have it. The label is empty
/// where there is only one comparison.
std::vector<std::pair<std::string, LockDiff>> group_alike(const std::vector<Comparison>& all);

}  // namespace stackpin
