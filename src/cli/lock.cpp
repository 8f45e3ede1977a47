#include <fmt/core.h>

#include "cli/cells.hpp"
#include "cli/command.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

class LockCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    m_cells.declare(options);
    options.flag("--check", m_check, "Write nothing; exit 1 if the lock does not match");
    options.flag("-U,--upgrade", m_options.upgrade, "Let every pin move");
    options.repeatable("-P,--upgrade-package", "P", m_options.upgrade_packages,
                       "Let this package move");
    options.flag("--upgrade-system", m_options.upgrade_system,
                 "Let the base image and its Debian packages move");
    options.flag("--no-audit", m_options.no_audit,
                 "Take the newest versions unread, and download no wheel");
    options.option("--as-of", "DATE", m_options.as_of, "Ignore wheels uploaded after YYYY-MM-DD");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    const std::vector<StackSource> cells = m_cells.open(m_stack);
    m_check ? check(cells, report, context) : update(cells, report, context);
  }

 private:
  void update(const std::vector<StackSource>& cells, Report& report, const Context& context) const {
    Locker locker(m_options);
    std::string contents;
    for_each_cell(cells, report, context,
                  [&](const StackSource& source, Report& part, const Context& of_cell) {
                    const auto [file, changes] = locker.lock(source, of_cell);
                    locker.stage(source, file);
                    const Lock& lock = file.first();
                    part.packages = lock.versions();
                    contents = fmt::format("{}, {}", count_of(lock.packages.size(), "package"),
                                           human_size(total_size(lock.packages)));
                    part.summary = source.cell.name.empty() ? "" : contents + "\n";
                    for (const std::string& change : changes) {
                      part.summary += change + "\n";
                    }
                  });
    if (!contents.empty()) {
      report.values["path"] = cells[0].lock_path;
      report.summary +=
          fmt::format("{} {}{}\n", locker.save() ? "wrote" : "kept", cells[0].lock_path.string(),
                      report.cells.empty() ? ": " + contents : "");
    }
  }

  void check(const std::vector<StackSource>& cells, Report& report, const Context& context) const {
    if (m_options.upgrade || m_options.upgrade_system || !m_options.upgrade_packages.empty() ||
        m_options.as_of) {
      throw Error(Exit::bad_input, "--check is offline, so it cannot look for other versions",
                  "leave out --check, or the options that move pins");
    }
    const PhaseTimer timer(report.timings, "check");
    for_each_cell(cells, report, context,
                  [](const StackSource& source, Report& part, const Context&) {
                    const std::optional<LockFile> lock = source.read_lock();
                    part.findings = check_lock(source, lock);
                    if (lock) {
                      part.packages = lock->first().versions();
                    }
                  });
    if (const Strings stale = cells[0].store->stale_cells();
        !stale.empty() && report.findings.empty()) {
      report.findings.push_back(
          {"lock-drift", Severity::error, "",
           "the lock has cells that the matrix has not: " + join_some(stale, 4),
           fmt::format("run `stackpin lock {}`", m_stack)});
    }
    report.summary += fmt::format("{} {} {}\n", cells[0].lock_name(),
                                  report.findings.empty() ? "matches" : "does not match", m_stack);
  }

  CellOptions m_cells;
  std::string m_stack;
  bool m_check = false;
  LockOptions m_options;
};

}  // namespace

std::unique_ptr<Subcommand> make_lock_command() {
  return std::make_unique<LockCommand>();
}

}  // namespace stackpin
