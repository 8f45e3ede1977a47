#include "util/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <future>
#include <thread>
#include <utility>

#include "util/error.hpp"
#include "util/glob.hpp"
#include "util/interrupt.hpp"
#include "util/programs.hpp"

namespace stackpin {
namespace {

using Clock = std::chrono::steady_clock;

// mmdebstrap needs a moment to unmount and remove its chroot.
constexpr auto time_to_clean_up = std::chrono::seconds(20);

struct Pipe {
  File read_end;
  File write_end;

  explicit Pipe(const std::string& program) {
    std::array<int, 2> ends = {};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw system_failure("start " + program);
    }
    read_end = File(ends[0], "from " + program);
    write_end = File(ends[1], "to " + program);
  }
};

Strings environment_with(const EnvironmentChanges& changes) {
  Strings entries;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) {
      entries.push_back(text);
    }
  }
  for (const auto& [name, value] : changes) {
    if (value) {
      entries.push_back(name + "=" + *value);
    }
  }
  return entries;
}

std::vector<char*> c_array(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) {
    pointers.push_back(text.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

/// In a process group of its own, a signal reaches the program's children too. In ours, it can read
/// the terminal.
pid_t spawn(const Command& command, const std::array<int, 3>& streams, bool has_own_group) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, streams[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, streams[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, streams[2], STDERR_FILENO);
  // libcurl's sockets would be inherited, and mmdebstrap fails unless a descriptor below 10 is
  // free.
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#else
  // The packages are built for an older glibc. It passes over a descriptor that is not open.
  for (int descriptor = STDERR_FILENO + 1; descriptor < 1024; ++descriptor) {
    posix_spawn_file_actions_addclose(&actions, descriptor);
  }
#endif

  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  sigaddset(&ignored_here, SIGPIPE);
  sigaddset(&ignored_here, SIGXFSZ);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, has_own_group
                                            ? POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF
                                            : POSIX_SPAWN_SETSIGDEF);

  Strings arguments = command.arguments;
  Strings environment = environment_with(command.environment);
  pid_t pid = 0;
  const int failure = posix_spawnp(&pid, arguments.front().c_str(), &actions, &attributes,
                                   c_array(arguments).data(), c_array(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure == ENOENT && is_known_program(arguments.front())) {
    throw missing_program(arguments.front());
  }
  if (failure != 0) {
    errno = failure;
    throw system_failure("start " + arguments.front());
  }
  return pid;
}

int status_of(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

/// A running program, and the two pipes that it writes to.
class Child {
 public:
  Child(pid_t pid, const File& out, const File& err)
      : m_pid(pid), m_pipes{{{out.descriptor(), POLLIN, 0}, {err.descriptor(), POLLIN, 0}}} {}

  /// Asks the program to end, and kills it if a later call finds that it has had its time.
  void stop() {
    if (!m_kill_at) {
      kill(-m_pid, SIGTERM);
      m_kill_at = Clock::now() + time_to_clean_up;
    } else if (Clock::now() > *m_kill_at) {
      kill(-m_pid, SIGKILL);
    }
  }

  /// Passes on the output that comes within a moment. Gives the status once it has all come.
  std::optional<int> pump(const ByteSink& out, const ByteSink& err) {
    int status = 0;
    if (!m_status && waitpid(m_pid, &status, WNOHANG) == m_pid) {
      m_status = status_of(status);
    }
    // A daemon that the program left behind may hold the pipes open, so do not wait for their end.
    const bool any_open = m_pipes[0].fd >= 0 || m_pipes[1].fd >= 0;
    const int patience_ms = any_open ? 50 : 1;
    const int ready = poll(m_pipes.data(), m_pipes.size(), m_status ? 0 : patience_ms);
    if (ready > 0) {
      drain(m_pipes[0], out);
      drain(m_pipes[1], err);
    }
    return ready == 0 ? m_status : std::nullopt;
  }

 private:
  void drain(pollfd& pipe, const ByteSink& sink) {
    if (pipe.revents == 0) {
      return;
    }
    const ssize_t count = read(pipe.fd, m_buffer.data(), m_buffer.size());
    if (count <= 0) {
      pipe.fd = -1;
      return;
    }
    sink({m_buffer.data(), static_cast<std::size_t>(count)});
  }

  pid_t m_pid;
  std::array<pollfd, 2> m_pipes;
  std::string m_buffer = std::string(std::size_t{64} * 1024, '\0');
  std::optional<int> m_status;
  std::optional<Clock::time_point> m_kill_at;
};

ProcessResult collect(Child& child, const Command& command) {
  ProcessResult result;
  std::exception_ptr sink_failure;
  const auto pass_on = [&](const ByteSink& sink, std::string_view piece) {
    try {
      if (sink && !sink_failure) {
        sink(piece);
      }
    } catch (...) {
      sink_failure = std::current_exception();
    }
  };
  const ByteSink to_err = [&](std::string_view piece) {
    result.err += piece;
    pass_on(command.on_error, piece);
  };
  const ByteSink to_out = [&](std::string_view piece) {
    result.out += command.on_output ? "" : piece;
    pass_on(command.on_output, piece);
  };
  const auto started = Clock::now();
  std::optional<int> status;
  while (!status) {
    result.timed_out = command.time_limit && Clock::now() - started > *command.time_limit;
    if (result.timed_out || sink_failure || (interrupted() && !command.is_cleanup)) {
      child.stop();
    }
    status = child.pump(to_out, to_err);
  }
  if (sink_failure) {
    std::rethrow_exception(sink_failure);
  }
  result.status = *status;
  return result;
}

}  // namespace

ProcessResult run(const Command& command) {
  const auto stop_if_interrupted = [&] {
    if (!command.is_cleanup) {
      throw_if_interrupted();
    }
  };
  stop_if_interrupted();
  const std::string& program = command.arguments.at(0);
  Pipe in(program);
  Pipe out(program);
  Pipe err(program);
  // Our copies of the program's ends close with this statement.
  Child child(
      spawn(command,
            {File(std::move(in.read_end)).descriptor(), File(std::move(out.write_end)).descriptor(),
             File(std::move(err.write_end)).descriptor()},
            true),
      out.read_end, err.read_end);

  auto feeding = std::async(std::launch::async, [&] {
    const File input = std::move(in.write_end);
    if (command.feed) {
      command.feed(input);
    }
  });
  ProcessResult result = collect(child, command);
  stop_if_interrupted();
  // A program that failed stops reading, and its own words say more than a broken pipe.
  if (result.ok()) {
    feeding.get();
  }
  return result;
}

int run_attached(Strings arguments, int output) {
  throw_if_interrupted();
  const pid_t pid =
      spawn({.arguments = std::move(arguments)}, {STDIN_FILENO, output, STDERR_FILENO}, false);
  int status = 0;
  for (bool is_told = false; waitpid(pid, &status, WNOHANG) == 0; poll(nullptr, 0, 20)) {
    if (interrupted() && !std::exchange(is_told, true)) {
      kill(pid, SIGTERM);
    }
  }
  throw_if_interrupted();
  return status_of(status);
}

EnvironmentChanges only_variables(const Strings& patterns) {
  EnvironmentChanges changes;
  for (const std::string& entry : environment_with({})) {
    if (const std::string name = entry.substr(0, entry.find('=')); !matches_any(patterns, name)) {
      changes[name] = std::nullopt;
    }
  }
  return changes;
}

std::function<void(const File&)> feed_text(std::string text) {
  return [text = std::move(text)](const File& input) { input.write(text); };
}

}  // namespace stackpin
