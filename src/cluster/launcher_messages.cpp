#include "cluster/launcher_messages.hpp"

#include <algorithm>
#include <array>

#include "util/text.hpp"

namespace stackpin::cluster {
namespace {

// Open MPI wraps its messages, so these are from the start of a sentence.
constexpr std::array signs_of_signal = {
    // Open MPI, MPICH, UCX and the C++ runtime.
    "noticed that process rank", "noticed that the job aborted", "exited on signal",
    "Process received signal", "has lost communication with", "time limit for job execution",
    "Abort is in progress", "abort is already in progress", "BAD TERMINATION OF ONE OF YOUR",
    "Caught signal ", "terminate called",
    // Slurm.
    "oom-kill event", "oom_kill event", " CANCELLED AT ", "Job step aborted", "Node failure on"};

constexpr std::array signs_of_failure = {"detected that one or more processes",
                                         "non-zero exit code",
                                         "has exited due to process rank",
                                         "MPI_ABORT was invoked",
                                         "An error occurred in MPI_",
                                         "MPI_INIT failed",
                                         "Fatal error in PMPI_",
                                         "Fatal error in MPI_",
                                         "was unable to launch",
                                         "was unable to find the specified",
                                         "was unable to reliably start",
                                         "not enough slots available",
                                         "Exited with exit code",
                                         "srun: error: Unable to",
                                         "launch failed",
                                         "error: pyxis: ",
                                         "execve(): "};

constexpr std::array signal_names = {"killed",
                                     "terminated",
                                     "aborted",
                                     "segmentation fault",
                                     "bus error",
                                     "illegal instruction",
                                     "floating point exception"};
constexpr std::array test_programs = {"_perf", "mpirun", "mpiexec", "srun"};
constexpr std::array failures_to_start = {": command not found",
                                          ": not found",
                                          ": No such file or directory",
                                          ": Permission denied",
                                          ": error while loading shared libraries",
                                          ": symbol lookup error"};

/// As in bash's "job.sh: line 5: 4100 Killed  all_reduce_perf". A script may also kill its own
/// helpers, so the command must be the test's, or be unknown.
bool shell_names_a_signal(std::string_view line) {
  const std::string lower = lowercase(line);
  const bool is_of_script = contains(lower, ": line ") || lower.starts_with("zsh: ");
  return std::ranges::any_of(signal_names, [&](const std::string& name) {
    const std::size_t at = lower.find(name);
    if (at == std::string::npos || (at != 0 && !is_of_script)) {
      return false;
    }
    const std::string command = replace_all(lower.substr(at + name.size()), "(core dumped)", "");
    return trim(command).empty() || (is_of_script && contains(command, "$")) ||
           std::ranges::any_of(test_programs,
                               [&](const char* program) { return contains(command, program); });
  });
}

bool shell_cannot_start_test(std::string_view line) {
  return std::ranges::any_of(failures_to_start, [&](const char* failure) {
    const std::size_t at = line.find(failure);
    return at != std::string_view::npos &&
           std::ranges::any_of(test_programs, [&](const char* program) {
             return contains(line.substr(0, at).substr(line.rfind(' ', at) + 1), program);
           });
  });
}

}  // namespace

void LauncherMessages::take(std::string_view line) {
  // The shell's trace of a command.
  if (line.starts_with('+')) {
    return;
  }
  const auto has = [&](const char* sign) { return contains(line, sign); };
  // "srun: error: node-b: task 9: Killed".
  const bool srun_names_a_signal =
      has("srun: error: ") && has(": task") && !has("Exited with exit code");
  if (killed.empty() && (srun_names_a_signal || std::ranges::any_of(signs_of_signal, has) ||
                         shell_names_a_signal(line))) {
    killed = trim(line).substr(0, 300);
  }
  if (failed.empty() &&
      (std::ranges::any_of(signs_of_failure, has) || shell_cannot_start_test(line))) {
    failed = trim(line).substr(0, 300);
  }
}

}  // namespace stackpin::cluster
