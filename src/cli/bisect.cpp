#include "bisect/bisect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "formats/stack_source.hpp"
#include "report/diff.hpp"
#include "workflow/lock_argument.hpp"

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
    parse_options(context);
    const Lock good = read_lock(m_good, report);
    const Lock bad = read_lock(m_bad, report);
    Bisection result;
    try {
      bisect(good, bad, m_options, result, context);
    } catch (const Error& error) {
      report.error = error;
    }
    report.json_members["bisection"] = format_bisection_json(result);
    report.summary = report.error ? "" : format_bisection_text(result);
  }

 private:
  void parse_options(const Context& context) {
    static_cast<void>(Engine::candidates(context.engine));
    // Only a stack file has these, and none from a git revision is read for them.
    if (StackSource::is_named_by(m_bad) && !contains(m_bad, ":")) {
      for (const StackSource& source : StackSource::open_cells(m_bad)) {
        if (m_cell.empty() || source.cell.name.empty() || source.cell.name == m_cell) {
          m_options.trial.variables = source.test_env;
        }
      }
    }
    if (m_seconds > 0) {
      m_options.trial.time_limit = std::chrono::seconds(m_seconds);
    }
    if (!m_options.trial.only.empty() && !m_options.trial.command.empty()) {
      throw Error(Exit::bad_input, "--only chooses among the smoke tests, which a command replaces",
                  "leave out one of them");
    }
  }

  /// That of this machine's platform, where there is a choice.
  [[nodiscard]] Lock read_lock(const std::string& argument, Report& report) const {
    const LockArgument locks = LockArgument::read(argument, report.findings);
    locks.require_present();
    if (m_cell.empty() && locks.cells.size() > 1) {
      throw Error(Exit::bad_input,
                  fmt::format("{} holds {}", argument, count_of(locks.cells.size(), "cell")),
                  fmt::format("choose one, as in --cell {}", locks.cells.begin()->first));
    }
    const LockFile& lock = m_cell.empty() || locks.cells.contains("") ? locks.cells.begin()->second
                                                                      : locks.cell(m_cell);
    return lock.for_platform(lock.platforms.size() == 1 ? lock.stack.platform : native_platform);
  }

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
