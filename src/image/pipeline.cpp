#include "image/pipeline.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/parallel.hpp"

namespace stackpin {

void Pipeline::add(WheelGroup wheels, Step step) {
  m_steps.emplace_back(std::move(wheels), std::move(step));
}

void Pipeline::fetch(const WheelGroup& wheels, std::size_t rank, Progress& progress) {
  for (const LockedPackage& wheel : wheels) {
    const auto download =
        std::ranges::lower_bound(m_downloads.files, wheel.sha256, {}, &Download::sha256);
    if (download == m_downloads.files.end() || download->sha256 != wheel.sha256) {
      continue;
    }
    const auto get = [&, download] {
      m_connections.run(rank,
                        [&] { download_file(*download, m_cache, m_downloads.network, progress); });
      const std::scoped_lock lock(m_mutex);
      if (++m_arrived == m_downloads.files.size()) {
        m_fetch_timer.reset();
      }
    };
    std::unique_lock lock(m_mutex);
    // Whoever waits for it first does the work.
    const std::shared_future<void> arrival =
        m_arrivals.try_emplace(wheel.sha256, std::async(std::launch::deferred, get)).first->second;
    lock.unlock();
    arrival.get();
  }
}

void Pipeline::run(const Lock& lock) {
  std::map<std::string, LockedPackage> needed;
  for (const auto& [wheels, step] : m_steps) {
    for (const LockedPackage& wheel : wheels) {
      needed.emplace(wheel.name, wheel);
    }
  }
  WheelGroup wheels;
  std::ranges::transform(needed, std::back_inserter(wheels),
                         [](const auto& entry) { return entry.second; });
  m_fetch_timer.emplace(m_timings, "fetch");
  m_downloads = find_missing_wheels(lock, wheels, m_cache);
  // For fetch() to search.
  std::ranges::sort(m_downloads.files, {}, &Download::sha256);
  std::uint64_t total = 0;
  for (const Download& download : m_downloads.files) {
    total += download.size.value_or(0);
  }
  if (m_downloads.files.empty()) {
    m_fetch_timer.reset();
  } else {
    say(fmt::format("fetching {} ({})", count_of(m_downloads.files.size(), "wheel"),
                    human_size(total)));
  }

  const PhaseTimer timer(m_timings, "layers");
  Progress progress("downloading", total);
  parallel_for(m_steps.size(), m_steps.size(), [&](std::size_t rank) {
    try {
      fetch(m_steps[rank].first, rank, progress);
      m_steps[rank].second(rank);
    } catch (...) {
      m_connections.close(std::current_exception());
      m_processors.close(std::current_exception());
      throw;
    }
  });
}

}  // namespace stackpin
