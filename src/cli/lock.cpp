#include "workflow/lock.hpp"
#include "cli/cells.hpp"
#include "cli/command.hpp"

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
                 "Take the newest versions unread; sources are still built");
    options.option("--as-of", "DATE", m_options.as_of, "Ignore wheels uploaded after YYYY-MM-DD");
    options.flag("--imports", m_imports,
                 "Also pass over a set whose imports fail; this runs its code");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    const std::vector<StackSource> cells = m_cells.open(m_stack);
    if (m_imports && (m_check || m_options.no_audit)) {
      throw Error(Exit::bad_input,
                  "--imports needs the wheels, which --check and --no-audit do not get",
                  "leave out one of them; `audit --imports` tries a lock as it is");
    }
    if (!m_check) {
      lock_cells(cells, m_imports ? with_imports(m_options, context) : m_options, report, context);
      return;
    }
    if (m_options.upgrade || m_options.upgrade_system || !m_options.upgrade_packages.empty() ||
        m_options.as_of) {
      throw Error(Exit::bad_input, "--check is offline, so it cannot look for other versions",
                  "leave out --check, or the options that move pins");
    }
    check_cells(cells, m_stack, report, context);
  }

 private:
  CellOptions m_cells;
  std::string m_stack;
  bool m_check = false;
  bool m_imports = false;
  LockOptions m_options;
};

}  // namespace

std::unique_ptr<Subcommand> make_lock_command() {
  return std::make_unique<LockCommand>();
}

}  // namespace stackpin
