#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "probe/result.hpp"

// Healthy hardware gathers errors over months, so a counter is judged by its growth during the run.

namespace stackpin::probe {

inline constexpr double never = std::numeric_limits<double>::infinity();

struct Counter {
  /// Of its measurement, and with spaces for underscores, in messages.
  const char* name;
  /// The growth in a minute above which it warns, and fails. A shorter run counts as a minute.
  double warn_above;
  double fail_above;
  /// For a GPU's counter, NVML's field.
  int field = 0;
};

struct Reading {
  const Counter* counter;
  /// "link 7", where a device has the counter more than once.
  std::string place;
  std::uint64_t value;
};

using Readings = std::vector<Reading>;

struct Watch {
  Readings before;
  Readings after;
  double seconds = 0;
};

/// Settles the check, and records each counter's total as NAME and its growth as new_NAME.
void judge_counters(const Watch& watch, const Trouble& trouble, Result& result);

}  // namespace stackpin::probe
