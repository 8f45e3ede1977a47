#include "util/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>
#include "util/terminal.hpp"
#include "util/text.hpp"
#include "util/workflow_commands.hpp"

namespace stackpin {
namespace {

constexpr std::size_t most_bars = 9;

std::atomic<bool> is_quiet = false;
std::mutex stderr_mutex;
std::size_t bars_on_screen = 0;
std::atomic<std::chrono::steady_clock::time_point> last_output = std::chrono::steady_clock::now();

std::chrono::milliseconds pause_between_lines() {
  static const std::chrono::seconds pause(is_in_ci() ? 30 : 5);
  return pause;
}

Terminal terminal() {
  return Terminal::of(STDERR_FILENO);
}

/// Writes `text` over any bars. `bars` is how many of its lines the next call shall erase.
void emit(const std::string& text, std::size_t bars = 0) {
  const std::scoped_lock lock(stderr_mutex);
  const std::string erase =
      bars_on_screen > 0 ? fmt::format("\r\x1b[{}A\x1b[J", bars_on_screen) : "";
  // There is nowhere left to report a failure to write to stderr.
  static_cast<void>(std::fputs((erase + text).c_str(), stderr));
  bars_on_screen = bars;
  if (!text.empty()) {
    last_output = std::chrono::steady_clock::now();
  }
}

std::string labelled(std::string_view label, std::string_view message) {
  return without_workflow_commands(
      terminal().show(fmt::format("{}{}\n", label, replace_all(printable(message), "\n", "\n  "))));
}

/// Nothing where the total is not known.
std::string out_of(std::string_view word, std::uint64_t total) {
  return total == 0 ? "" : fmt::format(" {} {}", word, human_size(total));
}

std::string bar_line(std::string_view name, std::uint64_t done, std::uint64_t total) {
  constexpr std::size_t width = 24;
  const std::size_t filled = total == 0 ? 0 : std::min(done, total) * width / total;
  const std::string line =
      fmt::format("{:<30.30} [{:<{}}] {:>8}{}", printable(name), std::string(filled, '='), width,
                  human_size(done), out_of("/", total));
  // A wrapped line would throw off the count of lines to erase.
  return line.substr(0, terminal().width - 1) + "\n";
}

std::mutex progress_mutex;
std::vector<const Progress*> under_way;
std::vector<const Activity*> activities;

void break_silences(const std::stop_token& stop) {
  std::condition_variable_any never;
  std::unique_lock lock(progress_mutex);
  while (
      !never.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    if (!activities.empty() &&
        std::chrono::steady_clock::now() - last_output.load() >= pause_between_lines()) {
      say(activities.back()->describe());
    }
  }
}

}  // namespace

void set_quiet(bool quiet) {
  is_quiet = quiet;
}

void say(std::string_view message) {
  if (!is_quiet) {
    emit(labelled("", message));
  }
}

void warn(std::string_view message) {
  emit(labelled("warning: ", message));
}

void show_error(std::string_view message, std::string_view hint) {
  emit(labelled("error: ", message) + (hint.empty() ? "" : labelled("hint: ", hint)));
}

Activity::Activity(std::string label) : m_label(std::move(label)) {
  if (!is_quiet) {
    static const std::jthread watcher(break_silences);
  }
  const std::scoped_lock lock(progress_mutex);
  activities.push_back(this);
}

Activity::~Activity() {
  const std::scoped_lock lock(progress_mutex);
  std::erase(activities, this);
}

void Activity::set_detail(std::string_view detail) {
  const std::scoped_lock lock(progress_mutex);
  m_detail = trim(detail).empty() ? m_detail : fmt::format("; {:.100}", printable(trim(detail)));
}

std::string Activity::describe() const {
  return fmt::format("  {}: {} s so far{}", m_label,
                     (std::chrono::steady_clock::now() - m_start) / std::chrono::seconds(1),
                     m_detail);
}

Progress::Item::Item(Progress& progress, std::string name, std::uint64_t size)
    : m_progress(progress), m_name(std::move(name)), m_size(size) {
  const std::scoped_lock lock(progress_mutex);
  m_number = m_progress.m_items_started++;
  m_progress.m_active[m_number] = this;
}

Progress::Item::~Item() {
  const std::scoped_lock lock(progress_mutex);
  m_progress.m_active.erase(m_number);
}

void Progress::Item::set_done(std::uint64_t bytes) {
  const std::scoped_lock lock(progress_mutex);
  m_progress.m_done = m_progress.m_done - m_done + bytes;
  m_done = bytes;
  m_progress.show_if_due();
}

Progress::Progress(std::string label, std::uint64_t total)
    : m_label(std::move(label)), m_total(total) {
  const std::scoped_lock lock(progress_mutex);
  under_way.push_back(this);
}

Progress::~Progress() {
  const std::scoped_lock lock(progress_mutex);
  std::erase(under_way, this);
  emit("");
}

void Progress::show_if_due() {
  const auto now = std::chrono::steady_clock::now();
  static const bool has_bars = terminal().is_live;
  if (is_quiet ||
      now - m_shown_at < (has_bars ? std::chrono::milliseconds(100) : pause_between_lines())) {
    return;
  }
  m_shown_at = now;
  if (!has_bars) {
    say(fmt::format("  {}: {}{}", m_label, human_size(m_done), out_of("of", m_total)));
    return;
  }
  std::string text;
  std::size_t lines = 0;
  for (const Progress* progress : under_way) {
    if (progress->m_active.empty()) {
      continue;
    }
    text += bar_line(progress->m_label, progress->m_done, progress->m_total);
    const std::size_t last_line = ++lines + (most_bars / under_way.size());
    for (auto entry = progress->m_active.begin();
         entry != progress->m_active.end() && lines + 1 < last_line; ++entry) {
      const Item& item = *entry->second;
      text += bar_line("  " + item.m_name, item.m_done, item.m_size);
      ++lines;
    }
  }
  emit(text, lines);
}

}  // namespace stackpin
