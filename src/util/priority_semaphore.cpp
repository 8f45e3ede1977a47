#include "util/priority_semaphore.hpp"

namespace stackpin {

void PrioritySemaphore::run(std::size_t rank, const std::function<void()>& work) {
  {
    std::unique_lock lock(m_mutex);
    const auto place = m_waiting.insert(rank);
    m_changed.wait(lock, [&] { return m_failure || (m_free > 0 && place == m_waiting.begin()); });
    m_waiting.erase(place);
    if (m_failure) {
      std::rethrow_exception(m_failure);
    }
    --m_free;
    m_changed.notify_all();
  }
  try {
    work();
  } catch (...) {
    // Closed first, so that no other starts in the place that this one leaves.
    close(std::current_exception());
    throw;
  }
  leave();
}

void PrioritySemaphore::leave() {
  const std::scoped_lock lock(m_mutex);
  ++m_free;
  m_changed.notify_all();
}

void PrioritySemaphore::close(const std::exception_ptr& failure) {
  const std::scoped_lock lock(m_mutex);
  m_failure = m_failure ? m_failure : failure;
  m_changed.notify_all();
}

}  // namespace stackpin
