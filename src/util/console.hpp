#pragma once

#include <chrono>
#include <cstdint>
#include <map>

#include <string>
#include <string_view>

namespace stackpin {

/// Silences say() and progress bars. Warnings and errors still show.
void set_quiet(bool quiet);

/// A line of progress on stderr. Like all here, it is safe on any thread.
void say(std::string_view message);

void warn(std::string_view message);

/// Shows an error and its hint on stderr.
void show_error(std::string_view message, std::string_view hint);

/// Work whose end cannot be foreseen. Whenever stderr has been silent for a few seconds, or for
/// half a minute in CI, a line says how long the latest one has run.
class Activity {
 public:
  explicit Activity(std::string label);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

  /// What it is doing now, such as the last line of a program's log.
  void set_detail(std::string_view detail);

  [[nodiscard]] std::string describe() const;

 private:
  std::string m_label;
  std::string m_detail;
  std::chrono::steady_clock::time_point m_start = std::chrono::steady_clock::now();
};

/// Progress through some bytes: bars on a terminal, and a line as often as an Activity's in a log.
/// Several may be under way at once.
class Progress {
 public:
  /// One file or layer under way, with a bar of its own.
  class Item {
   public:
    Item(Progress& progress, std::string name, std::uint64_t size);
    Item(const Item&) = delete;
    Item& operator=(const Item&) = delete;
    ~Item();

    void set_done(std::uint64_t bytes);
    void advance(std::uint64_t bytes) { set_done(m_done + bytes); }

   private:
    friend class Progress;

    Progress& m_progress;
    std::string m_name;
    std::uint64_t m_size;
    std::uint64_t m_done = 0;
    std::size_t m_number = 0;
  };

  /// A `total` of 0 is one that is not known.
  Progress(std::string label, std::uint64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

 private:
  void show_if_due();

  std::string m_label;
  std::uint64_t m_total;
  std::uint64_t m_done = 0;
  std::size_t m_items_started = 0;
  std::map<std::size_t, const Item*> m_active;
  std::chrono::steady_clock::time_point m_shown_at = std::chrono::steady_clock::now();
};

}  // namespace stackpin
