#include "workflow/test.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "smoke/mismatches.hpp"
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

void report_smoke_test(const std::string& subject, const SmokeResult& result, Report& report) {
  report.checks = result.checks;
  report.findings = result.findings;
  report.result = TestResult{subject, result.packages};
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
  Subject subject = open_subject(request.image, request, context);
  report_smoke_test(request.image + request.environment,
                    smoke_test(subject, request.smoke, context.timings), report);
}

void test_cells(const std::vector<StackSource>& cells, const TestRequest& request, bool of_stack,
                Report& report, const Context& context) {
  CellTester tester(request, of_stack);
  for_each_cell(
      cells, report, context, [&](const StackSource& source, Report& part, const Context& of_cell) {
        const std::string image = image_of_cell(source, request.image, of_stack);
        report_smoke_test(image + request.environment, tester.test(image, source, of_cell), part);
      });
}

}  // namespace stackpin
