#include <fmt/core.h>

#include <algorithm>

#include "cli/cells.hpp"
#include "cli/command.hpp"
#include "engine/engine.hpp"
#include "formats/stack_source.hpp"
#include "smoke/smoke_test.hpp"
#include "workflow/image_names.hpp"
#include "workflow/locking.hpp"
#include "workflow/stale_image.hpp"

namespace stackpin {
namespace {

class TestCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.optional_argument("IMAGE", m_image,
                              "An image that the engine has, or a stack whose images it has");
    m_cells.declare(options);
    options.option("--env", "DIR", m_environment, "Test this Python environment, with no engine");
    options.device(m_device);
    options.option("--stack", "STACK", m_stack,
                   "Take commands, variables and cells from this stack file");
    options.repeatable("--only", "CHECK", m_only, "Run only this check, or a group such as torch");
    options.engine();
    options.positive_number("--timeout", "SECONDS", m_seconds,
                            "The limit for each check (default: 300)");
  }

  void run(Report& report, const Context& context) override {
    if (m_image.empty() == m_environment.empty()) {
      throw Error(Exit::bad_input, "give either an image or --env DIR",
                  "see `stackpin test --help`");
    }
    const bool names_stack = !m_stack && names_a_stack(m_image);
    if (!names_stack && !m_stack) {
      m_cells.refuse(m_image + m_environment);
      describe(m_image + m_environment, test(m_image, std::nullopt, context), report);
      return;
    }
    for_each_cell(
        m_cells.open(m_stack.value_or(m_image)), report, context,
        [&](const StackSource& source, Report& part, const Context& of_cell) {
          const std::string image = image_of(source, names_stack);
          const bool must_have_pins = names_stack && source.stack.mode == Mode::pinned;
          const auto lock = must_have_pins ? std::optional(matching_lock(source)) : std::nullopt;
          SmokeResult result = test(image, source, of_cell);
          if (!image.empty() && (names_stack || !source.cell.name.empty()) &&
              is_stale(result.lock, source.stack, lock)) {
            result.findings.push_back(
                {"stale-image", Severity::error, "",
                 fmt::format("{} was not built from {} as it is now", image, source.argument),
                 "build it again"});
          }
          describe(image + m_environment, result, part);
        });
  }

 private:
  /// "jax-cpu" is the image of that name, whichever stack file it was built from.
  static bool names_a_stack(const std::string& argument) {
    const auto shipped = StackSource::shipped(argument);
    return shipped ? !shipped->cell.name.empty() : StackSource::is_named_by(argument);
  }

  [[nodiscard]] std::string image_of(const StackSource& source, bool by_its_own_name) const {
    if (m_image.empty() || (source.cell.name.empty() && !by_its_own_name)) {
      return m_image;
    }
    return image_names(source, by_its_own_name ? Strings() : Strings{m_image})[0].str();
  }

  SmokeResult test(const std::string& image, const std::optional<StackSource>& source,
                   const Context& context) {
    SmokeOptions options = {
        .device = m_device, .only = m_only, .limit_per_check = std::chrono::seconds(m_seconds)};
    Subject subject =
        image.empty() ? Subject::environment(m_environment) : Subject::image(image, context.engine);
    if (!source) {
      return smoke_test(subject, options, context.timings);
    }
    options.stack = source->stack;
    subject.set_variables(source->test_env);
    const std::string id = image.empty() ? "" : Engine::find(context.engine).require_image(image);
    const auto same = std::ranges::find_if(m_runs, [&](const Run& run) {
      return run.image_id == id && run.definition.stack == source->stack &&
             run.definition.test_env == source->test_env;
    });
    if (same != m_runs.end()) {
      return same->result;
    }
    // On its own line: when it throws within the braces, GCC 12 destroys a member twice.
    SmokeResult result = smoke_test(subject, options, context.timings);
    const StackDefinition& definition = *source;
    m_runs.push_back({id, definition, result});
    return result;
  }

  static void describe(const std::string& name, const SmokeResult& result, Report& report) {
    report.checks = result.checks;
    report.findings = result.findings;
    report.packages = result.packages;
    const auto count = [&](CheckStatus status) {
      return std::ranges::count(result.checks, status, &Check::status);
    };
    report.summary =
        fmt::format("{} {}: {} passed, {} failed, {} skipped\n", name,
                    report.status() == Exit::yes ? "is OK" : "FAILED", count(CheckStatus::pass),
                    count(CheckStatus::fail), count(CheckStatus::skip));
  }

  struct Run {
    std::string image_id;
    StackDefinition definition;
    SmokeResult result;
  };

  /// Cells that would run the same checks in the same image run them once.
  std::vector<Run> m_runs;
  CellOptions m_cells;
  std::string m_image;
  std::string m_environment;
  DeviceChoice m_device = DeviceChoice::automatic;
  std::optional<std::string> m_stack;
  Strings m_only;

  std::size_t m_seconds = 300;
};

}  // namespace

std::unique_ptr<Subcommand> make_test_command() {
  return std::make_unique<TestCommand>();
}

}  // namespace stackpin
