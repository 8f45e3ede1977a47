#pragma once

#include <atomic>
#include <deque>
#include <set>

#include "registry/output.hpp"
#include "registry/registry.hpp"
#include "util/priority_semaphore.hpp"

namespace stackpin {

/// Sends an image to its names. A tag is written last, so it never names what is not there.
class Pusher {
 public:
  /// Throws if a registry cannot be reached, so that this is known before the build.
  Pusher(const ImageNames& names, const Cache& cache);

  /// Sends one layer ahead, while others are still being made. Safe on several threads.
  void push_layer(const Layer& layer);

  /// Sends all that the registries still lack, and then the tags.
  void finish(const ImageSet& set);

  /// Of layers. Those that a registry had, or mounted, do not count.
  [[nodiscard]] std::uint64_t bytes_sent() const { return m_bytes_sent; }

 private:
  struct Destination {
    explicit Destination(const ImageReference& name)
        : repository(name, Repository::Access::write) {}

    Repository repository;
    Strings tags;
    std::set<std::string> claimed;
  };

  void send(const Layer& layer, Destination& destination, Progress* progress);
  bool mount(const Layer& layer, Repository& repository);
  void upload(const Layer& layer, Repository& repository, Progress* progress);
  void send_parts(const ImageSet& set, Destination& destination);

  const Cache& m_cache;
  std::deque<Destination> m_destinations;
  PrioritySemaphore m_connections;
  std::mutex m_mutex;
  std::atomic<std::uint64_t> m_bytes_sent = 0;
};

}  // namespace stackpin
