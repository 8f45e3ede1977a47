#include "workflow/test.hpp"

#include <fmt/core.h>

#include <algorithm>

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
  explicit CellTester(const TestRequest& request) : m_request(request) {}

  SmokeResult test(const std::string& image, const StackDefinition& cell, const Context& context) {
    Subject subject = open_subject(image, m_request, context);
    subject.set_variables(cell.test_env);
    const std::string id = image.empty() ? "" : Engine::find(context.engine).require_image(image);
    const auto same = std::ranges::find_if(m_runs, [&](const Run& run) {
      return run.image_id == id && run.cell.stack == cell.stack &&
             run.cell.test_env == cell.test_env;
    });
    if (same != m_runs.end()) {
      return same->result;
    }
    SmokeOptions options = m_request.smoke;
    options.stack = cell.stack;
    // On its own line: when it throws within the braces, GCC 12 destroys a member twice.
    SmokeResult result = smoke_test(subject, options, context.timings);
    m_runs.push_back({id, cell, result});
    return result;
  }

 private:
  struct Run {
    std::string image_id;
    StackDefinition cell;
    SmokeResult result;
  };

  const TestRequest& m_request;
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
  CellTester tester(request);
  for_each_cell(
      cells, report, context, [&](const StackSource& source, Report& part, const Context& of_cell) {
        const std::string image = image_of_cell(source, request.image, of_stack);
        const bool must_have_pins = of_stack && source.stack.mode == Mode::pinned;
        const auto lock = must_have_pins ? std::optional(matching_lock(source)) : std::nullopt;
        SmokeResult result = tester.test(image, source, of_cell);
        if (!image.empty() && (of_stack || !source.cell.name.empty()) &&
            is_stale(result.lock, source.stack, lock)) {
          result.findings.push_back(
              {"stale-image", Severity::error, "",
               fmt::format("{} was not built from {} as it is now", image, source.argument),
               "build it again"});
        }
        report_smoke_test(image + request.environment, result, part);
      });
}

}  // namespace stackpin
