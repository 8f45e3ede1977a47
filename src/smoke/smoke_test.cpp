#include "smoke/smoke_test.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/frameworks.hpp"
#include "model/inheritance.hpp"
#include "smoke/mismatches.hpp"
#include "util/console.hpp"
#include "util/error.hpp"

namespace stackpin {
namespace {

/// The lock's commands, and then the others, which replace any of the same name.
std::vector<UserTest> commands_for(const Contents& contents, const std::optional<Stack>& given) {
  const std::vector<UserTest> none;
  return with_tests_replaced(contents.lock ? contents.lock->stack.tests : none,
                             given ? given->tests : none);
}

void note_given_commands(const Contents& contents, const std::vector<UserTest>& commands,
                         SmokeResult& result) {
  const std::vector<UserTest> own = commands_for(contents, std::nullopt);
  for (const UserTest& command : commands) {
    if (std::ranges::count(own, command) == 0) {
      result.given_commands.push_back(command);
      if (std::ranges::count(own, command.name, &UserTest::name) > 0) {
        result.replaced_commands.push_back(command.name);
      }
    }
  }
}

/// JAX_ENABLE_X64 where it was given for this run, in any spelling that JAX takes. What the shell
/// or the image happens to set does not count.
std::optional<std::string> given_x64(const Subject& subject) {
  const auto given = subject.variables().find("JAX_ENABLE_X64");
  if (given == subject.variables().end()) {
    return std::nullopt;
  }
  for (const Strings& spellings : {Strings{"0", "false", "f", "no", "n", "off"},
                                   Strings{"1", "true", "t", "yes", "y", "on"}}) {
    if (std::ranges::count(spellings, lowercase(given->second)) != 0) {
      return spellings.front();
    }
  }
  throw Error(Exit::bad_input, fmt::format("JAX_ENABLE_X64 cannot be '{}'", given->second),
              "give it as 0 or 1");
}

bool waives(const Stack& stack, const Finding& finding) {
  return std::ranges::any_of(stack.waivers,
                             [&](const Waiver& waiver) { return waiver.covers(finding); });
}

void note_cpu_frameworks(const Contents& contents, const SmokeOptions& options,
                         const Strings& frameworks, SmokeResult& result) {
  for (const std::string& framework : frameworks) {
    const std::string package = tested_frameworks(contents).at(framework);
    Finding finding = {
        "cpu-only", Severity::warning, package,
        fmt::format("{} has no code for this accelerator, so its checks run on the CPU", package),
        "install a build that has, or waive cpu-only in the stack file"};
    if (framework_named(framework).usual_on_cpu) {
      finding.severity = Severity::note;
      finding.message = fmt::format(
          "no installed package lets {} use this accelerator, so its checks run on the CPU",
          package);
      finding.hint = framework_named(framework).cpu_only_hint;
    }
    if ((contents.lock && waives(contents.lock->stack, finding)) ||
        (options.stack && waives(*options.stack, finding))) {
      finding.severity = Severity::note;
      finding.hint.clear();
    }
    result.findings.push_back(finding);
  }
}

/// Attaches the devices and probes them. Gives the cause if none can be reached.
std::optional<std::string> attach_and_probe(Accelerator accelerator, Subject& subject,
                                            const Contents& contents, const SmokeOptions& options,
                                            SmokeResult& result) {
  auto obstacle = subject.attach(accelerator, contents.host.contains(accelerator));
  const bool is_chosen =
      options.only.empty() || std::ranges::find(options.only, "probe") != options.only.end();
  // On this machine the probe runs even so: it knows more ways to a GPU, and why there is none.
  if (accelerator != Accelerator::nvidia || !is_chosen || (obstacle && subject.is_image())) {
    return obstacle;
  }
  say("  probing the GPUs");
  const ProbeResult probe = run_probe(subject, contents, options.limit_per_check);
  result.checks = probe.checks;
  result.host = probe.host;
  result.findings.insert(result.findings.end(), probe.findings.begin(), probe.findings.end());
  if (contents.target && probe.host) {
    std::ranges::move(differences_from_target(*contents.target, *probe.host),
                      std::back_inserter(result.findings));
  }
  const bool found_one = std::ranges::any_of(
      probe.checks, [](const Check& check) { return check.device.starts_with("gpu"); });
  return found_one ? std::nullopt : obstacle;
}

}  // namespace

SmokeResult smoke_test(Subject& subject, const SmokeOptions& options, Timings& timings) {
  const PhaseTimer timer(timings, "test");
  const Contents contents = inspect_contents(subject, options.stack);
  SmokeResult result = {.findings = differences_from_own_lock(contents),
                        .packages = contents.packages,
                        .needs_gpu = expects_gpu(contents)};
  if (options.vet) {
    std::ranges::move(options.vet(contents), std::back_inserter(result.findings));
  }
  if (has_error(result.findings)) {
    return result;
  }
  RunSettings settings = {.commands = commands_for(contents, options.stack),
                          .only = options.only,
                          .limit_per_check = options.limit_per_check,
                          .x64 = given_x64(subject)};
  note_given_commands(contents, settings.commands, result);

  if (options.device == DeviceChoice::automatic ? expects_gpu(contents)
                                                : options.device == DeviceChoice::gpu) {
    const Accelerator accelerator = choose_accelerator(contents);
    say(fmt::format("testing {} on the {}", subject.name(), title_of(accelerator)));
    if (const auto obstacle = attach_and_probe(accelerator, subject, contents, options, result)) {
      result.checks.push_back({.name = "gpu.access", .detail = *obstacle});
      result.findings.push_back(
          {"no-gpu", Severity::error, "",
           fmt::format("no framework was tested, because no {} could be reached",
                       title_of(accelerator)),
           "run this on a host that has one, or test the rest with --device cpu"});
      return result;
    }
    settings.accelerator = accelerator;
    settings.cpu_frameworks = cpu_companions(contents, accelerator);
    note_cpu_frameworks(contents, options, settings.cpu_frameworks, result);
  } else {
    say(fmt::format("testing {} on the CPU", subject.name()));
    settings.driver_withheld = expects_gpu(contents);
    const bool could_use_one = expects_gpu(contents) || !built_for(contents).empty();
    result.findings.push_back(
        {"gpu-not-validated", Severity::note, "", "no GPU was validated: the checks ran on the CPU",
         could_use_one ? "run `stackpin test --device gpu` on a host with a GPU" : ""});
  }
  judge(run_checks(subject, contents, settings), contents, settings, result);
  return result;
}

}  // namespace stackpin
