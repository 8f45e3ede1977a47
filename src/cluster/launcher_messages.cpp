#include "cluster/launcher_messages.hpp"

#include <algorithm>
#include <array>

#include "util/text.hpp"

namespace stackpin::cluster {
namespace {

constexpr std::array signs_of_signal = {
    // Open MPI, MPICH and UCX.
    "exited on signal", "Process received signal", "has lost communication with a remote daemon",
    "BAD TERMINATION OF ONE OF YOUR", "Caught signal ",
    // Slurm.
    "oom-kill event", "oom_kill event", " CANCELLED AT ", "Job step aborted", "Node failure on",
    // The shell, and the C++ runtime.
    "(core dumped)", "Segmentation fault", "Bus error", "terminate called"};

constexpr std::array signs_of_failure = {"exited with non-zero status",
                                         "non-zero exit code",
                                         "exiting improperly",
                                         "MPI_ABORT was invoked",
                                         "An error occurred in MPI_",
                                         "was unable to launch",
                                         "was unable to find the specified executable",
                                         "was unable to reliably start",
                                         "not enough slots available",
                                         "Exited with exit code",
                                         "Unable to create step",
                                         "launch failed",
                                         "execve(): ",
                                         "error while loading shared libraries",
                                         "symbol lookup error"};

// A job's script may print these harmlessly as it sets things up.
constexpr std::array late_signs_of_failure = {": command not found", ": No such file or directory",
                                              ": Permission denied"};

/// "srun: error: node-b: task 9: Killed", or bash's "job.sh: line 5: 4100 Killed  all_reduce_perf".
bool names_a_signal(std::string_view line) {
  if (contains(line, "srun: error: ")) {
    return contains(line, ": task") && !contains(line, "Exited with exit code");
  }
  return std::ranges::any_of(
      std::array{"Killed", "Aborted", "Terminated"}, [&](std::string_view word) {
        return line == word || (contains(line, word) && contains(line, ": line "));
      });
}

}  // namespace

void LauncherMessages::take(std::string_view line, bool is_late) {
  const auto has = [&](const char* sign) { return contains(line, sign); };
  if (killed.empty() && (std::ranges::any_of(signs_of_signal, has) || names_a_signal(trim(line)))) {
    killed = trim(line).substr(0, 300);
  }
  if (failed.empty() &&
      (std::ranges::any_of(signs_of_failure, has) ||
       (is_late && has(": line ") && std::ranges::any_of(late_signs_of_failure, has)))) {
    failed = trim(line).substr(0, 300);
  }
}

}  // namespace stackpin::cluster
