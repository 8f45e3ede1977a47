#include "workflow/test.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>

#include "registry/output.hpp"
#include "smoke/mismatches.hpp"
#include "util/sha256.hpp"
#include "workflow/attest.hpp"
#include "workflow/cells.hpp"
#include "workflow/image_names.hpp"
#include "workflow/locking.hpp"
#include "workflow/stale_image.hpp"

namespace stackpin {
namespace {

Subject open_subject(const std::string& image, const TestRequest& request, const Context& context) {
  return image.empty() ? Subject::environment(request.environment)
                       : Subject::image(image, context.engine);
}

std::string image_of_cell(const StackSource& source, const std::string& given, bool of_stack) {
  if (given.empty() || (source.cell.name.empty() && !of_stack)) {
    return given;
  }
  return image_names(source, of_stack ? Strings() : Strings{given})[0].str();
}

/// Of the manifest that the image was pulled or pushed by or, failing that, that `build` loaded.
std::string digest_in_engine(const Engine& engine, const std::string& image, const std::string& id,
                             const Context& context) {
  std::string any;
  for (const std::string& name : engine.digests_of(image)) {
    const std::string repository = name.substr(0, name.find('@'));
    // Podman gives what it loads a digest of its own making.
    if (!repository.starts_with("localhost/") && (any.empty() || image.starts_with(repository))) {
      any = name.substr(name.find('@') + 1);
    }
  }
  try {
    return is_digest(any) ? any : digest_of_loaded(id, context.cache());
  } catch (const Error&) {
    return "";  // A test needs no cache.
  }
}

TestHost host_of(const SmokeResult& result, const std::optional<Engine>& engine) {
  utsname own = {};
  uname(&own);
  // The probe's own name for it would be the container's.
  const Strings words =
      engine ? engine->host() : Strings{std::data(own.nodename), std::data(own.release)};
  const Host probed = result.host.value_or(Host());
  TestHost host = {words.at(0), words.at(1), probed.driver.value_or("")};
  for (const Host::NvidiaDevice& device : probed.nvidia_devices) {
    if (!device.capability.empty()) {
      host.cards.push_back({device.name, device.capability});
    }
  }
  return host;
}

std::string why_partial(const TestRequest& request, const SmokeResult& result,
                        const TestHost& host) {
  if (!request.smoke.only.empty()) {
    return "it ran only " + join(request.smoke.only, ", ");
  }
  if (!result.replaced_commands.empty()) {
    return "it ran another command in place of the image's " + join(result.replaced_commands, ", ");
  }
  if (host.models().size() > 1) {
    return "the host has several models of GPU, and most checks use only the first";
  }
  const auto gap = std::ranges::find_if(result.findings, [](const Finding& finding) {
    return finding.severity == Severity::warning &&
           (finding.code == "cpu-only" || finding.code == "not-proven");
  });
  return gap != result.findings.end() ? gap->message : "";
}

/// Of what a stack file set for the run. Empty for nothing.
std::string digest_of_settings(std::map<std::string, std::string> settings,
                               const std::vector<UserTest>& commands) {
  for (const UserTest& test : commands) {
    settings["test " + test.name] = join(test.command, std::string(1, '\0'));
  }
  return settings.empty() ? "" : digest_of(format_versions(settings));
}

/// `run` is given the name to test the image by, which is empty for an environment.
void test_and_report(const std::string& image, const TestRequest& request,
                     const std::map<std::string, std::string>& variables,
                     const std::function<SmokeResult(const std::string&)>& run, Report& report,
                     const Context& context) {
  std::optional<ImageUnderTest> pushed;
  if (request.attest) {
    pushed.emplace(image, request.key, context);
  }
  const std::string name = pushed ? pushed->id() : image;
  const auto engine = image.empty() ? std::nullopt : std::optional(Engine::find(context.engine));
  TestResult about = {.subject = image + request.environment};
  if (engine) {
    about.image_id = engine->require_image(name);
    about.digest =
        pushed ? pushed->digest() : digest_in_engine(*engine, image, about.image_id, context);
  }
  const SmokeResult result = run(name);
  report.checks = result.checks;
  report.findings = result.findings;
  about.packages = result.packages;
  about.machine = host_of(result, engine);
  TestResult& reported = report.result.emplace<TestResult>(about);
  if (!pushed) {
    return;
  }
  const PhaseTimer timer(context.timings, "attest");
  // --strict decides this run's exit status, and not what is true of the image.
  TestRecord record = {
      .passed = !has_error(result.findings) &&
                std::ranges::count(result.checks, CheckStatus::fail, &Check::status) == 0,
      .has_warnings =
          std::ranges::count(result.findings, Severity::warning, &Finding::severity) > 0,
      .device = result.device,
      .needs_gpu = result.needs_gpu};
  record.partial = why_partial(request, result, about.machine);
  record.host = about.machine;
  record.checks = result.checks;
  record.variables = digest_of_settings(variables, result.given_commands);
  reported.attached = Strings{pushed->attach(record)};
}

/// Cells that would run the same checks in the same image run them once.
class CellTester {
 public:
  CellTester(const TestRequest& request, bool of_stack)
      : m_request(request), m_of_stack(of_stack) {}

  SmokeResult test(const std::string& image, const StackSource& cell, const Context& context) {
    const std::optional<LockFile> lock = pins_to_expect(cell);
    Subject subject = open_subject(image, m_request, context);
    subject.set_variables(cell.test_env);
    const std::optional<Engine>& engine = subject.engine();
    const std::string id = engine ? engine->require_image(image) : "";
    const std::string pins = lock ? digest_of_pins(lock->platforms) : "";
    const auto same = std::ranges::find_if(m_runs, [&](const Run& run) {
      return run.image_id == id && run.cell.stack == cell.stack &&
             run.cell.test_env == cell.test_env && run.pins == pins;
    });
    if (same != m_runs.end()) {
      return same->result;
    }
    SmokeOptions options = m_request.smoke;
    options.stack = cell.stack;
    options.vet = [&](const Contents& contents) {
      return vet(subject, contents, cell, lock, context);
    };
    // On its own line: when it throws within the braces, GCC 12 destroys a member twice.
    SmokeResult result = smoke_test(subject, options, context.timings);
    m_runs.push_back({id, cell, pins, result});
    return result;
  }

 private:
  struct Run {
    std::string image_id;
    StackDefinition cell;
    std::string pins;
    SmokeResult result;
  };

  /// A stack's own image must have them. With --stack, the stack need not be locked.
  [[nodiscard]] std::optional<LockFile> pins_to_expect(const StackSource& source) const {
    if (source.stack.mode != Mode::pinned) {
      return std::nullopt;
    }
    if (m_of_stack) {
      return matching_lock(source);
    }
    const std::optional<LockFile> lock = source.read_lock();
    return lock && drift(*lock, source.stack).empty() ? lock : std::nullopt;
  }

  [[nodiscard]] std::vector<Finding> vet(const Subject& subject, const Contents& contents,
                                         const StackSource& source,
                                         const std::optional<LockFile>& lock,
                                         const Context& context) const {
    const std::string& image = subject.name();
    const std::optional<Engine>& engine = subject.engine();
    const bool must_be_its_own = engine && (m_of_stack || !source.cell.name.empty());
    if (must_be_its_own &&
        is_stale(contents.lock, source.stack, m_of_stack ? lock : std::nullopt)) {
      return {{"stale-image", Severity::error, "",
               fmt::format("{} was not built from {} as it is now", image, source.argument),
               "build it again"}};
    }
    std::vector<Finding> findings;
    if (!m_of_stack) {
      findings = differences_from_stack(contents, source.stack,
                                        lock ? lock->find(native_platform) : nullptr);
    }
    if (engine && contents.lock) {
      if (auto finding = compare_copies(*engine, image, source.stack, context)) {
        finding->severity = must_be_its_own ? finding->severity : Severity::warning;
        findings.push_back(*finding);
      }
    }
    return findings;
  }

  const TestRequest& m_request;
  bool m_of_stack;
  std::vector<Run> m_runs;
};

}  // namespace

bool names_a_stack(const std::string& argument) {
  const auto shipped = StackSource::shipped(argument);
  return shipped ? !shipped->cell.name.empty() : StackSource::is_named_by(argument);
}

void test_subject(const TestRequest& request, Report& report, const Context& context) {
  test_and_report(
      request.image, request, {},
      [&](const std::string& name) {
        Subject subject = open_subject(name, request, context);
        return smoke_test(subject, request.smoke, context.timings);
      },
      report, context);
}

void test_cells(const std::vector<StackSource>& cells, const TestRequest& request, bool of_stack,
                Report& report, const Context& context) {
  CellTester tester(request, of_stack);
  for_each_cell(cells, report, context,
                [&](const StackSource& source, Report& part, const Context& of_cell) {
                  const std::string image = image_of_cell(source, request.image, of_stack);
                  test_and_report(
                      image, request, source.test_env,
                      [&](const std::string& name) { return tester.test(name, source, of_cell); },
                      part, of_cell);
                });
}

}  // namespace stackpin
