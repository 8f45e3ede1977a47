#pragma once

#include <functional>
#include <future>
#include <map>
#include <vector>

#include "fetch/fetch.hpp"
#include "layers/layer_plan.hpp"
#include "util/priority_semaphore.hpp"

namespace stackpin {

/// Runs the steps of a build side by side, so that one layer downloads while another is spliced
/// and a third is pushed. Each step has a thread, and semaphores hold them to the processors and
/// connections that there are. The first failure stops all that has not begun.
class Pipeline {
 public:
  Pipeline(std::size_t jobs, const Cache& cache, Timings& timings)
      : m_cache(cache), m_timings(timings), m_processors(jobs), m_connections(parallel_transfers) {}

  /// A step's rank is its place in the order in which they were added.
  using Step = std::function<void(std::size_t rank)>;

  /// `wheels` are in the cache by the time that `step` runs.
  void add(WheelGroup wheels, Step step);

  void run(const Lock& lock);

  PrioritySemaphore& processors() { return m_processors; }

 private:
  void fetch(const WheelGroup& wheels, std::size_t rank, Progress& progress);

  const Cache& m_cache;
  Timings& m_timings;
  PrioritySemaphore m_processors;
  PrioritySemaphore m_connections;
  std::vector<std::pair<WheelGroup, Step>> m_steps;
  WheelDownloads m_downloads;
  std::mutex m_mutex;
  /// By hash. Two steps may need one wheel.
  std::map<std::string, std::shared_future<void>> m_arrivals;
  std::size_t m_arrived = 0;
  std::optional<PhaseTimer> m_fetch_timer;
};

}  // namespace stackpin
