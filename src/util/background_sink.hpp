#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "util/file.hpp"

namespace stackpin {

/// Hands a stream of bytes, in order, to a consumer on another thread. It holds a few megabytes
/// at most: write() waits while the consumer is behind.
class BackgroundSink {
 public:
  explicit BackgroundSink(ByteSink consumer);
  BackgroundSink(const BackgroundSink&) = delete;
  BackgroundSink& operator=(const BackgroundSink&) = delete;
  ~BackgroundSink();

  /// Throws what the consumer threw, if it has.
  void write(std::string_view bytes);

  /// The same, but the consumer runs on this thread. That spares a copy where no processor is idle.
  void write_here(std::string_view bytes);

  /// Returns when the consumer has taken everything. Throws what it threw.
  void finish();

 private:
  void hand_over();
  void consume();
  void close();

  ByteSink m_consumer;
  std::string m_filling;
  std::mutex m_mutex;
  std::condition_variable m_changed;
  std::deque<std::string> m_full;
  std::vector<std::string> m_spare;
  bool m_closed = false;
  /// Buffers that were handed over, and are not consumed yet.
  std::size_t m_pending = 0;
  std::exception_ptr m_failure;
  std::thread m_thread;
};

}  // namespace stackpin
