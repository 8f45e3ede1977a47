#include "workflow/doctor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "formats/host_report.hpp"
#include "hardware/drivers.hpp"
#include "model/probe_path.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/process.hpp"
#include "workflow/audit_input.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

/// The pins for the host's processor or, where there are none, the first.
Lock part_for(const Host& host, const LockFile& file) {
  const std::vector<Lock>& parts = file.platforms;
  const auto own = std::ranges::find_if(
      parts, [&](const Lock& part) { return part.stack.platform.machine == host.machine; });
  return own != parts.end() ? *own : parts[0];
}

/// What the audit cannot see, since it takes the GPUs and the driver as given.
std::vector<Finding> compare_with_host(const Stack& stack, const Host& host) {
  std::vector<Finding> findings;
  if (stack.platform.machine != host.machine) {
    findings.push_back({"wrong-platform", Severity::error, "",
                        fmt::format("{} is locked for {}, and this host is {}", stack.name,
                                    stack.platform.name, host.machine),
                        "change `platform` in the stack file, and lock again"});
  }
  if (!stack.target) {
    return findings;
  }
  const Target& target = *stack.target;
  const std::string both = fmt::format("{} is locked for {}, and this host has {}", stack.name,
                                       target.describe(), host.describe());
  const bool has_other_gpu = std::ranges::any_of(host.gpus, [&](const Gpu& gpu) {
    return std::ranges::count(target.gpus, gpu.capability, &Gpu::capability) == 0;
  });
  if (host.gpus.empty()) {
    findings.push_back({"no-gpu", Severity::error, "", both,
                        "use a host with an NVIDIA GPU, or a stack with no [target]"});
  } else if (!host.driver) {
    findings.push_back({"unknown", Severity::warning, "",
                        "the driver's version cannot be read, so the target's was assumed",
                        "run `stackpin test` here"});
  } else if (has_other_gpu ||
             driver_branch(*host.driver) < driver_branch(target.driver.value_or(""))) {
    findings.push_back({"outside-target", Severity::note, "", both,
                        "add this host to [target], so that later locks keep to it too"});
  }
  return findings;
}

struct StackVerdict {
  /// Named "stack".
  Check check;
  Audit audit;
  /// For the host's platform.
  PackageVersions packages;
};

/// Audits a locked stack for the host's GPUs and driver, in place of its own target.
StackVerdict judge_stack_on(const Host& host, const std::string& stack, const LockFile& file,
                            const Context& context) {
  const Lock lock = part_for(host, file);
  const std::optional<Target> here = lock.stack.target ? host.target() : std::nullopt;
  AuditOptions options =
      here ? AuditOptions{.gpus = here->gpus, .driver = here->driver} : AuditOptions();
  options.platform = lock.stack.platform;
  const AuditSubject subject = read_audit_input(stack, options, context);
  const PhaseTimer timer(context.timings, "audit");
  StackVerdict verdict = {{.name = "stack"},
                          audit_packages(subject.packages, subject.of_set, subject.target),
                          lock.versions()};
  if (!here) {
    verdict.audit.grid = {};
  }
  std::ranges::move(compare_with_host(lock.stack, host),
                    std::back_inserter(verdict.audit.findings));
  if (const std::size_t errors = verdict.audit.errors().size(); errors > 0) {
    verdict.check.detail =
        fmt::format("{} will not run here: {}", lock.stack.name, count_of(errors, "error"));
    return verdict;
  }
  verdict.check.status = CheckStatus::pass;
  verdict.check.detail = fmt::format("{} fits {}; its code was read, not run", lock.stack.name,
                                     here ? here->describe() : "this host's CPU");
  return verdict;
}

}  // namespace

HostReport run_probe(const ProbeOptions& options) {
  const fs::path probe = installed_probe();
  if (!fs::exists(probe)) {
    throw Error(Exit::undetermined, probe.string() + " does not exist",
                "keep stackpin-probe in the same folder as stackpin; scripts/setup builds both");
  }
  Strings arguments = {probe, "--json"};
  for (const auto& [name, value] :
       {std::pair("--burn=", options.burn), std::pair("--timeout=", options.timeout),
        std::pair("--host-root=", options.host_root)}) {
    if (value) {
      arguments.push_back(name + *value);
    }
  }
  if (options.list_only) {
    arguments.emplace_back("--list");
  }
  if (options.passive) {
    arguments.emplace_back("--passive");
  }
  // With this, a burn ends even if we are killed outright.
  const ProcessResult result =
      run({.arguments = arguments,
           .environment = {{"STACKPIN_PROBE_PARENT", std::to_string(getpid())}}});
  const std::string complaint = replace_all(split(result.err, '\n').front(), "error: ", "");
  if (result.status == static_cast<int>(Exit::bad_input)) {
    throw Error(Exit::bad_input, complaint, "see `stackpin doctor --help`");
  }
  const std::string run_it = fmt::format("run {} by itself", probe.string());
  if (result.status > static_cast<int>(Exit::no)) {
    throw Error(Exit::undetermined,
                fmt::format("the probe ended with status {}: {}", result.status, complaint),
                run_it);
  }
  try {
    return parse_host_report(result.out, "the probe's output");
  } catch (const Error& error) {
    throw Error(Exit::undetermined, error.what(), run_it);
  }
}

void examine_host(const std::optional<std::string>& stack, ProbeOptions options, Report& report,
                  const Context& context) {
  const auto lock = stack ? std::optional(matching_lock(StackSource::open(*stack))) : std::nullopt;
  // A CPU stack runs whatever state the GPUs are in.
  options.list_only = lock && !lock->stack.target && !options.burn && !options.passive;
  if (options.burn && !options.passive) {
    say("checking the GPUs, with a burn of " + *options.burn);
  }
  const HostReport probed = run_probe(options);
  DoctorResult& result = report.result.emplace<DoctorResult>();
  result.host = probed.host;
  result.is_passive = options.passive;
  std::ranges::copy(probed.timings, std::back_inserter(report.timings));
  std::vector<Check>& checks = report.checks.emplace();
  if (!options.list_only) {
    checks = probed.verdict.checks;
    report.findings = probed.verdict.findings;
  }
  if (stack && lock) {
    const StackVerdict verdict = judge_stack_on(probed.host, *stack, *lock, context);
    checks.push_back(verdict.check);
    std::ranges::copy(verdict.audit.findings, std::back_inserter(report.findings));
    result.grid = verdict.audit.grid;
    result.packages = verdict.packages;
  }
}

}  // namespace stackpin
