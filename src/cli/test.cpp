#include "workflow/test.hpp"
#include "cli/cells.hpp"
#include "cli/command.hpp"

namespace stackpin {
namespace {

class TestCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.optional_argument("IMAGE", m_request.image,
                              "An image that the engine has, or a stack whose images it has");
    m_cells.declare(options);
    options.option("--env", "DIR", m_request.environment,
                   "Test this Python environment, with no engine");
    options.device(m_request.smoke.device);
    options.option("--stack", "STACK", m_stack,
                   "Take commands, variables and cells from this stack file");
    options.repeatable("--only", "CHECK", m_request.smoke.only,
                       "Run only this check, or a group such as torch");
    options.flag("--attest", m_request.attest,
                 "Test the image that its registry has, and attach the result there");
    options.option("--key", "K", m_request.key, "Sign the result with this key of cosign's");
    options.engine();
    options.positive_number("--timeout", "SECONDS", m_seconds,
                            "The limit for each check (default: 300)");
  }

  void run(Report& report, const Context& context) override {
    if (m_request.image.empty() == m_request.environment.empty()) {
      throw Error(Exit::bad_input, "give either an image or --env DIR",
                  "see `stackpin test --help`");
    }
    m_request.smoke.limit_per_check = std::chrono::seconds(m_seconds);
    const bool of_stack = !m_stack && names_a_stack(m_request.image);
    if (m_request.attest && (of_stack || m_request.image.empty())) {
      throw Error(Exit::bad_input, "--attest needs the name of an image in a registry",
                  "push it with `stackpin build STACK --push -t REF`, and test REF");
    }
    if (m_request.key && !m_request.attest) {
      throw Error(Exit::bad_input, "--key signs the record of --attest", "add --attest");
    }
    if (of_stack || m_stack) {
      test_cells(m_cells.open(m_stack.value_or(m_request.image)), m_request, of_stack, report,
                 context);
    } else {
      m_cells.refuse(m_request.image + m_request.environment);
      test_subject(m_request, report, context);
    }
  }

 private:
  CellOptions m_cells;
  std::optional<std::string> m_stack;
  std::size_t m_seconds = 300;
  TestRequest m_request;
};

}  // namespace

std::unique_ptr<Subcommand> make_test_command() {
  return std::make_unique<TestCommand>();
}

}  // namespace stackpin
