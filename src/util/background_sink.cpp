#include "util/background_sink.hpp"

namespace stackpin {
namespace {

constexpr std::size_t buffer_size = std::size_t{512} * 1024;
constexpr std::size_t most_waiting = 4;

}  // namespace

BackgroundSink::BackgroundSink(ByteSink consumer)
    : m_consumer(std::move(consumer)), m_thread([this] { consume(); }) {}

BackgroundSink::~BackgroundSink() {
  close();
}

void BackgroundSink::write(std::string_view bytes) {
  while (!bytes.empty()) {
    m_filling.reserve(buffer_size);
    const std::string_view piece = bytes.substr(0, buffer_size - m_filling.size());
    m_filling += piece;
    bytes.remove_prefix(piece.size());
    if (m_filling.size() == buffer_size) {
      hand_over();
    }
  }
}

void BackgroundSink::write_here(std::string_view bytes) {
  constexpr std::size_t worth_a_call = std::size_t{32} * 1024;
  if (m_filling.size() + bytes.size() < worth_a_call) {
    m_filling += bytes;
    return;
  }
  {
    std::unique_lock lock(m_mutex);
    m_changed.wait(lock, [this] { return m_pending == 0 || m_failure; });
    if (m_failure) {
      std::rethrow_exception(m_failure);
    }
  }
  m_consumer(m_filling);
  m_filling.clear();
  m_consumer(bytes);
}

void BackgroundSink::finish() {
  hand_over();
  close();
  if (m_failure) {
    std::rethrow_exception(m_failure);
  }
}

void BackgroundSink::hand_over() {
  std::unique_lock lock(m_mutex);
  m_changed.wait(lock, [this] { return m_full.size() < most_waiting || m_failure; });
  if (m_failure) {
    std::rethrow_exception(m_failure);
  }
  m_full.emplace_back().swap(m_filling);
  ++m_pending;
  if (!m_spare.empty()) {
    m_filling.swap(m_spare.back());
    m_spare.pop_back();
  }
  m_changed.notify_all();
}

void BackgroundSink::consume() {
  std::unique_lock lock(m_mutex);
  while (!m_failure) {
    m_changed.wait(lock, [this] { return !m_full.empty() || m_closed; });
    if (m_full.empty()) {
      return;
    }
    std::string buffer = std::move(m_full.front());
    m_full.pop_front();
    lock.unlock();
    std::exception_ptr failure;
    try {
      m_consumer(buffer);
    } catch (...) {
      failure = std::current_exception();
    }
    buffer.clear();
    lock.lock();
    m_failure = failure;
    --m_pending;
    m_spare.push_back(std::move(buffer));
    m_changed.notify_all();
  }
}

void BackgroundSink::close() {
  {
    const std::scoped_lock lock(m_mutex);
    m_closed = true;
  }
  m_changed.notify_all();
  if (m_thread.joinable()) {
    m_thread.join();
  }
}

}  // namespace stackpin
