#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <set>

namespace stackpin {

/// Lets a few threads do some kind of work at once, the lowest rank first.
class PrioritySemaphore {
 public:
  explicit PrioritySemaphore(std::size_t width) : m_width(width), m_free(width) {}

  [[nodiscard]] std::size_t width() const { return m_width; }

  /// A failure of `work` closes it.
  void run(std::size_t rank, const std::function<void()>& work);

  /// Makes those who wait, and those who come later, throw `failure`.
  void close(const std::exception_ptr& failure);

 private:
  void leave();

  std::size_t m_width;
  std::size_t m_free;
  std::multiset<std::size_t> m_waiting;
  std::exception_ptr m_failure;
  std::mutex m_mutex;
  std::condition_variable m_changed;
};

}  // namespace stackpin
