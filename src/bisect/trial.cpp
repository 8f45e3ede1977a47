#include "bisect/trial.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"

namespace stackpin {
namespace {

// As in `git bisect run`.
constexpr int status_that_skips = 125;

// It finds the program on the set's own PATH, and merges the two streams. Its first line tells the
// program's exit status from an engine's, which is 125 too.
constexpr std::string_view started = "@stackpin started\n";
constexpr const char* launcher = R"(
import os, shutil, signal, sys
print("@stackpin started", flush=True)
os.dup2(1, 2)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.environ.update(line.split("=", 1) for line in sys.argv.pop(1).split("\n") if line)
try:
    found = "/" not in sys.argv[1] and shutil.which(sys.argv[1])
    if found and not found.startswith(sys.prefix) and os.access(found, os.R_OK):
        first = open(found, "rb").readline(200).split()[:1]
        if first and first[0].startswith(b"#!") and b"python" in first[0]:
            sys.exit(f"{found} runs on another Python than the set's; add it to both locks")
    os.execvp(sys.argv[1], sys.argv[1:])
except OSError as error:
    sys.exit(f"cannot start '{sys.argv[1]}': {error.strerror}")
)";

Trial run_command(Testbed& testbed, const Lock& lock, const TrialOptions& options) {
  constexpr std::size_t most_kept = std::size_t{64} * 1024;
  std::string head;
  std::string tail;
  Command command = {.arguments = {"-I", "-c", launcher, options.assignments()},
                     .on_output =
                         [&](std::string_view piece) {
                           const std::size_t count =
                               std::min(started.size() - head.size(), piece.size());
                           head += piece.substr(0, count);
                           tail += piece.substr(count);
                           tail.erase(0, tail.size() - std::min(tail.size(), most_kept));
                         },
                     .time_limit = options.time_limit};
  std::ranges::copy(options.command, std::back_inserter(command.arguments));
  const bool wants_gpu = options.device == DeviceChoice::automatic
                             ? lock.stack.target.has_value()
                             : options.device == DeviceChoice::gpu;
  const ProcessResult result = testbed.run_python(command, wants_gpu);
  if (head != started) {
    throw Error(Exit::undetermined,
                "the command could not be started:\n" + last_lines(result.err, 6),
                "check that the engine can run the image with the current folder in it");
  }
  if (result.ok()) {
    return {CheckStatus::pass};
  }
  const std::string end =
      result.timed_out ? "it ran out of time" : fmt::format("exit status {}", result.status);
  return {result.status == status_that_skips && !result.timed_out ? CheckStatus::skip
                                                                  : CheckStatus::fail,
          std::string(trim(end + "\n" + last_lines(tail, 10)))};
}

/// It is a skip if no check ran.
Trial run_smoke_tests(const Testbed& testbed, const Lock& lock, const TrialOptions& options,
                      const Strings& only, Timings& timings) {
  // A mix of two locks may rightly lack a package that one of their stacks lists.
  Stack stack = lock.stack;
  stack.packages.clear();
  const SmokeOptions smoke = {
      .device = options.device,
      .stack = stack,
      .only = only,
      .limit_per_check = options.time_limit.value_or(std::chrono::minutes(5))};
  Subject subject = testbed.subject();
  subject.set_variables(options.variables);
  const SmokeResult result = smoke_test(subject, smoke, timings);
  if (std::ranges::count(result.findings, "no-gpu", &Finding::code) > 0) {
    throw Error(Exit::undetermined, "no GPU can be reached: " + result.checks.back().detail,
                "bisect on a host that has one, or with --device cpu");
  }
  Trial trial;
  Strings details;
  for (const Check& check : result.checks) {
    if (check.status == CheckStatus::fail) {
      trial.failed_checks.push_back(check.name.starts_with("probe.") ? "probe" : check.name);
      details.push_back(check.name + ": " + check.detail);
    } else if (check.status == CheckStatus::pass) {
      trial.status = CheckStatus::pass;
    }
  }
  if (!details.empty()) {
    trial.status = CheckStatus::fail;
    trial.detail = details[0];
  } else if (trial.status == CheckStatus::skip) {
    trial.detail = "no check could run";
  }
  return trial;
}

}  // namespace

std::string TrialOptions::assignments() const {
  std::string text;
  for (const auto& [name, value] : variables) {
    text += fmt::format("{}={}\n", name, value);
  }
  return text;
}

Trial run_trial(Testbed& testbed, const Lock& lock, const TrialOptions& options,
                const Strings& suspects, Timings& timings) {
  if (!options.command.empty()) {
    const PhaseTimer timer(timings, "test");
    return run_command(testbed, lock, options);
  }
  try {
    if (!suspects.empty()) {
      if (Trial trial = run_smoke_tests(testbed, lock, options, suspects, timings);
          trial.status != CheckStatus::skip) {
        return trial;
      }
    }
  } catch (const Error& error) {
    // Bad input here means that this set lacks the framework of one of those checks.
    if (error.status() != Exit::bad_input) {
      throw;
    }
  }
  return run_smoke_tests(testbed, lock, options, options.only, timings);
}

}  // namespace stackpin
