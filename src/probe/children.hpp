#pragma once

#include <functional>
#include <string>
#include <vector>

#include "probe/text.hpp"

namespace stackpin::probe {

/// A child's way to tell its parent something. What was sent survives a later crash or hang.
class Channel {
 public:
  Channel(int descriptor, int resumption) : m_descriptor(descriptor), m_resumption(resumption) {}

  void send(const Strings& fields) const;

  /// Waits while the parent does what it gave run_children() to do meanwhile.
  void pause() const;

 private:
  int m_descriptor;
  int m_resumption;
};

struct ChildResult {
  std::vector<Strings> records;
  bool timed_out = false;
  /// How it ended, as "crashed with signal 11". Empty when it ended well.
  std::string mishap;
};

using Job = std::function<void(const Channel&)>;

/// Runs the jobs side by side, each in a process of its own, and kills those that outlast
/// `seconds`. It returns even if one is stuck in the kernel, and cannot be killed.
/// Once each has paused or ended, it runs `meanwhile`, and then gives them `seconds` again.
std::vector<ChildResult> run_children(const std::vector<Job>& jobs, double seconds,
                                      const std::function<void()>& meanwhile = {});

/// Lets children do one thing in turn. The wait is bounded, since the holder may have hung.
class Turns {
 public:
  Turns();
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;
  ~Turns();

  void take(const std::function<void()>& action) const;

 private:
  int m_take = -1;
  int m_give = -1;
};

}  // namespace stackpin::probe
