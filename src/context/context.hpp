#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "store/cache.hpp"
#include "util/timings.hpp"

namespace stackpin {

/// Opens the cache on first use, so that a command that needs none works where none can be written.
class LazyCache {
 public:
  /// Safe on several threads.
  const Cache& open();

 private:
  std::mutex m_mutex;
  std::optional<Cache> m_cache;
};

/// What every step of a command shares: the cache, the engine, and where it reports.
struct Context {
  Timings& timings;
  std::vector<Finding>& findings;
  /// See Engine::find().
  std::string engine;
  std::shared_ptr<LazyCache> lazy_cache = std::make_shared<LazyCache>();

  [[nodiscard]] const Cache& cache() const { return lazy_cache->open(); }

  /// For a step whose findings are not the command's own. Its time still counts.
  [[nodiscard]] Context with_findings(std::vector<Finding>& others) const {
    return {timings, others, engine, lazy_cache};
  }
};

}  // namespace stackpin
