#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>
#include "util/console.hpp"

namespace stackpin {

/// Seconds by phase, in the order in which the phases first ended.
using Timings = std::vector<std::pair<std::string, double>>;

/// Adds the time that it lives to one phase, whether that ends well or by an exception.
/// Phases on several threads may overlap.
class PhaseTimer {
 public:
  PhaseTimer(Timings& timings, std::string phase)
      : m_timings(timings), m_phase(std::move(phase)), m_activity(m_phase) {}
  PhaseTimer(const PhaseTimer&) = delete;
  PhaseTimer& operator=(const PhaseTimer&) = delete;
  ~PhaseTimer();

 private:
  Timings& m_timings;
  std::string m_phase;
  Activity m_activity;
  std::chrono::steady_clock::time_point m_start = std::chrono::steady_clock::now();
};

}  // namespace stackpin
