#include "bisect/bisect.hpp"
#include "bisect/arguments.hpp"
#include "cli/command.hpp"
#include "engine/engine.hpp"

namespace stackpin {
namespace {

class BisectCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.required_argument("GOOD", m_good,
                              "A lock that works: a file, a stack, or REVISION:PATH in git");
    options.required_argument("BAD", m_bad, "A lock that fails");
    options.remaining_arguments("COMMAND", m_options.trial.command,
                                "After --, what to run (default: the smoke tests); 125 skips");
    options.choice("--in", "place", {"auto", "env", "image"}, m_options.testbed,
                   "Where each set is installed (default: auto)");
    options.option("--cell", "NAME", m_cell, "The cell, where the locks are of a matrix");
    options.device(m_options.trial.device);
    options.repeatable("--only", "CHECK", m_options.trial.only,
                       "Run only this check, or a group such as torch");
    options.positive_number("--timeout", "SECONDS", m_seconds,
                            "The limit for the command (default: none) or each check (300)");
    options.engine();
    options.flag("--restart", m_options.restart, "Forget what an interrupted run had tried");
  }

  void run(Report& report, const Context& context) override {
    static_cast<void>(Engine::candidates(context.engine));
    m_options.trial.variables = test_variables_of(m_bad, m_cell);
    if (m_seconds > 0) {
      m_options.trial.time_limit = std::chrono::seconds(m_seconds);
    }
    if (!m_options.trial.only.empty() && !m_options.trial.command.empty()) {
      throw Error(Exit::bad_input, "--only chooses among the smoke tests, which a command replaces",
                  "leave out one of them");
    }
    const Lock good = read_lock_to_bisect(m_good, m_cell, report.findings);
    const Lock bad = read_lock_to_bisect(m_bad, m_cell, report.findings);
    bisect(good, bad, m_options, report.result.emplace<Bisection>(), context);
  }

 private:
  std::string m_good;
  std::string m_bad;

  std::string m_cell;

  std::size_t m_seconds = 0;
  BisectOptions m_options;
};

}  // namespace

std::unique_ptr<Subcommand> make_bisect_command() {
  return std::make_unique<BisectCommand>();
}

}  // namespace stackpin
