#include "probe/children.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

struct Child {
  /// 0 once it has ended.
  pid_t process = 0;
  int output = -1;
  bool resumed = false;
  std::string received;
  ChildResult result;
};

[[noreturn]] void be_child(const Job& job, int output, int resumption, pid_t parent) {
  // A burn must not outlive the probe that asked for it.
  if (!end_with_parent(static_cast<std::uint64_t>(parent))) {
    _exit(1);
  }
  // NVIDIA's stubs print, and a stuck child must not hold the caller's pipes open.
  const int nowhere = open("/dev/null", O_WRONLY);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (stream != output && (nowhere < 0 || dup2(nowhere, stream) < 0)) {
      close(stream);
    }
  }
  job(Channel(output, resumption));
  _exit(0);
}

Child start(const Job& job, int resumption) {
  std::array<int, 2> ends = {-1, -1};
  const pid_t parent = getpid();
  const pid_t process = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (process == 0) {
    be_child(job, ends[1], resumption, parent);
  }
  Child child = {.process = std::max(process, 0), .output = ends[0]};
  if (process < 0) {
    child.result.mishap = cat("could not be started: ", std::strerror(errno));
  }
  close(ends[1]);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return child;
}

void attend(Child& child) {
  int status = 0;
  if (child.process != 0 && waitpid(child.process, &status, WNOHANG) == child.process) {
    child.process = 0;
    if (WIFSIGNALED(status)) {
      child.result.mishap = cat("crashed with signal ", WTERMSIG(status));
    } else if (WEXITSTATUS(status) != 0) {
      child.result.mishap = cat("exited with status ", WEXITSTATUS(status));
    }
  }
  std::array<char, 4096> piece = {};
  ssize_t count = 0;
  while ((count = read(child.output, piece.data(), piece.size())) > 0) {
    child.received.append(piece.data(), static_cast<std::size_t>(count));
  }
}

bool is_busy(const Child& child) {
  return child.process != 0 && (child.resumed || !("\n" + child.received).ends_with("\npaused\n"));
}

/// Kills those that have neither ended nor paused in that time.
void wait_for(std::vector<Child>& children, double seconds) {
  const double deadline = now() + seconds;
  do {
    poll(nullptr, 0, 5);
    std::ranges::for_each(children, attend);
  } while (now() < deadline && std::ranges::any_of(children, is_busy));
  for (Child& child : children) {
    if (is_busy(child)) {
      kill(child.process, SIGKILL);
      child.process = 0;
      child.result.timed_out = true;
      child.result.mishap = cat("did not finish in ", fixed(seconds, 0), " s");
    }
  }
}

ChildResult finish(Child& child) {
  close(child.output);
  Strings lines = split(child.received, '\n');
  lines.pop_back();  // Empty, or cut short.
  for (const std::string& line : lines) {
    child.result.records.push_back(split(line, '\t'));
  }
  return child.result;
}

}  // namespace

void Channel::send(const Strings& fields) const {
  Strings plain = fields;
  for (std::string& field : plain) {
    std::ranges::replace_if(field, [](char c) { return c == '\t' || c == '\n'; }, ' ');
  }
  const std::string line = join(plain, "\t") + "\n";
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t count = write(m_descriptor, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) {
      _exit(1);
    }
    rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
}

void Channel::pause() const {
  send({"paused"});
  char token = 0;
  while (read(m_resumption, &token, 1) < 0 && errno == EINTR) {
  }
}

std::vector<ChildResult> run_children(const std::vector<Job>& jobs, double seconds,
                                      const std::function<void()>& meanwhile) {
  // If the caller ignores this signal, there would be no exit status to collect.
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> resumption = {-1, -1};
  if (meanwhile) {
    // If this fails, so does each child's own pipe.
    [[maybe_unused]] const int made = pipe2(resumption.data(), O_CLOEXEC);
  }
  std::vector<Child> children(jobs.size());
  std::ranges::transform(jobs, children.begin(),
                         [&](const Job& job) { return start(job, resumption[0]); });
  wait_for(children, seconds);
  if (meanwhile) {
    meanwhile();
    for (Child& child : children) {
      child.resumed = true;
      // If this fails, the child only waits out its time.
      [[maybe_unused]] const ssize_t given = write(resumption[1], "", 1);
    }
    wait_for(children, seconds);
    std::ranges::for_each(resumption, close);
  }
  std::vector<ChildResult> results(jobs.size());
  std::ranges::transform(children, results.begin(), finish);
  return results;
}

Turns::Turns() {
  std::array<int, 2> ends = {-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0 && write(ends[1], "", 1) == 1) {
    m_take = ends[0];
    m_give = ends[1];
  }
}

Turns::~Turns() {
  close(m_take);
  close(m_give);
}

void Turns::take(const std::function<void()>& action) const {
  const double deadline = now() + 3;
  char token = 0;
  while (m_take >= 0 && read(m_take, &token, 1) != 1 && now() < deadline) {
    poll(nullptr, 0, 1);
  }
  action();
  // If this fails, the others only wait out their time.
  [[maybe_unused]] const ssize_t given = write(m_give, &token, 1);
}

}  // namespace stackpin::probe
