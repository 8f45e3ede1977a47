#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "probe/diagnosis.hpp"
#include "probe/examination.hpp"
#include "probe/kernel_log.hpp"
#include "probe/output.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

Exit exit_status(const Outcome& outcome, bool strict) {
  const bool failed = std::ranges::count(outcome.checks, CheckStatus::fail, &Check::status) != 0 ||
                      std::ranges::any_of(outcome.findings, [&](const Finding& finding) {
                        return finding.severity <= (strict ? Severity::warning : Severity::error);
                      });
  return failed ? Exit::no : Exit::yes;
}

void add(Results& results, Results more) {
  std::ranges::move(more, std::back_inserter(results));
}

Results examine(const Host& host, const Options& options,
                const std::function<void(const char*)>& end_phase) {
  Results results;
  const auto load = [&] {
    if (host.gpus().empty()) {
      return;
    }
    results = examine_gpus(host, options);
    end_phase("gpus");
    if (!options.passive) {
      add(results, examine_peers(host, options, results));
      end_phase("peers");
    }
  };
  const Results ports = watch_port_errors(host.network, [&] {
    const Results links = watch_link_errors(host, options, load);
    add(results, links);
  });
  if (!host.driver().empty()) {
    add(results, check_kernel_log(host, options.root));
  }
  add(results, check_network(host.network, host.machine.in_container));
  add(results, ports);
  if (!host.gpus().empty()) {
    add(results, check_gpudirect(host, options.root));
  }
  return results;
}

/// A run in which nothing failed must also have seen something.
std::optional<Finding> find_lack_of_proof(const Host& host, const Options& options,
                                          const Results& results) {
  const auto is_proven = [&](const NvidiaGpu& gpu) {
    // A GPU without ECC still tells of its clocks.
    return options.passive ? has_passed(results, "ecc", gpu.device()) ||
                                 has_passed(results, "throttling", gpu.device())
                           : has_passed(results, "launch", gpu.device());
  };
  if (host.gpus().empty()) {
    return Finding{"nothing-ran", Severity::error, "",
                   "the probe's kernels are for NVIDIA's GPUs, so nothing is proven of this host",
                   "`stackpin test` runs the frameworks' own kernels on AMD GPUs and TPUs"};
  }
  const auto unproven = std::ranges::find_if_not(host.gpus(), is_proven);
  if (unproven == host.gpus().end()) {
    return std::nullopt;
  }
  return Finding{"nothing-ran", Severity::error, "",
                 cat("nothing is known of the health of ", unproven->device()),
                 "see that `nvidia-smi -q` works here; in a container, NVIDIA_DRIVER_CAPABILITIES "
                 "must include utility"};
}

Outcome probe_host(const Options& options) {
  Outcome outcome;
  double phase_start = now();
  const auto end_phase = [&](const char* name) {
    outcome.timings.emplace_back(name, now() - phase_start);
    phase_start = now();
  };
  const Host& host = outcome.host.emplace(survey_host(options));
  Results results = {check_driver(host, options.root)};
  end_phase("driver");
  results[0].check.seconds = outcome.timings[0].second;

  if (!options.list_only) {
    add(results, examine(host, options, end_phase));
  }
  for (const Result& result : results) {
    outcome.checks.push_back(result.check);
    std::ranges::copy(result.findings, std::back_inserter(outcome.findings));
  }
  std::ranges::move(check_surroundings(host, options.root), std::back_inserter(outcome.findings));
  const std::optional<Finding> lack = find_lack_of_proof(host, options, results);
  if (lack && !options.list_only && exit_status(outcome, false) == Exit::yes) {
    outcome.findings.push_back(*lack);
  }
  outcome.status = exit_status(outcome, options.strict);
  return outcome;
}

Exit print(const std::string& text, Exit status) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    std::fprintf(stderr, "error: cannot write to standard output: %s\n", std::strerror(errno));
    return Exit::undetermined;
  }
  return status;
}

Exit run_main(const Strings& arguments) {
  const Options options = parse_options(arguments);
  if (!options.error.empty()) {
    std::fprintf(stderr, "error: %s\nhint: %s\n", options.error.c_str(), usage_hint);
    const Outcome refusal = {.status = Exit::bad_input, .error = options.error};
    return print(options.json ? format_json(refusal) : "", refusal.status);
  }
  if (!options.answer.empty()) {
    return print(options.answer, Exit::yes);
  }
  // Only on request, since a probe under nohup is meant to outlive its shell.
  const auto parent = leading_number(variable("STACKPIN_PROBE_PARENT").value_or(""));
  if (parent && !end_with_parent(*parent)) {
    std::fputs("error: the process that STACKPIN_PROBE_PARENT names is not our parent\n", stderr);
    return Exit::undetermined;
  }
  const Outcome outcome = probe_host(options);
  return print(options.json ? format_json(outcome) : format_text(outcome), outcome.status);
}

}  // namespace
}  // namespace stackpin::probe

int main(int argc, char** argv) {
  return static_cast<int>(stackpin::probe::run_main({argv + 1, argv + argc}));
}
