#include "workflow/audit.hpp"
#include "cli/cells.hpp"
#include "cli/command.hpp"
#include "hardware/gpu_list.hpp"

namespace stackpin {
namespace {

class AuditCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.required_argument(
        "INPUT", m_input,
        "A project, a stack, any lock, requirements, a wheel, library, environment or image");
    m_cells.declare(options);
    options.repeatable("--gpu", "G", m_gpus,
                       "A model, capability, list or instance type to run on");
    options.option("--driver", "V", m_driver, "The oldest driver to run on");
    options.option("--glibc", "V", m_glibc, "The C library to run on");
    options.option("--python", "V", m_python,
                   "Resolve for this Python (default: the project's, or 3.13)");
    options.option("--platform", "P", m_platform,
                   "linux/amd64 or linux/arm64, where the input has a choice");
    options.option("--as-of", "DATE", m_options.as_of, "Ignore wheels uploaded after YYYY-MM-DD");
    options.flag("--no-deps", m_options.no_dependencies,
                 "Take the requirements as the whole environment");
    options.flag("--discard-wheels", m_options.discard_wheels,
                 "Keep the facts of what is downloaded, but not the wheels");
    options.flag("--imports", m_options.imports,
                 "Also import the packages, in a container; this runs their code");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    m_options.gpus = parse_all_gpus(m_gpus);
    m_options.driver = parse_if_given(m_driver, parse_driver);
    m_options.glibc = parse_if_given(m_glibc, parse_glibc);
    m_options.python = parse_if_given(m_python, parse_python);
    m_options.platform = parse_if_given(m_platform, Platform::parse);
    if (m_options.imports && m_options.discard_wheels) {
      throw Error(Exit::bad_input, "--imports installs the wheels, so they cannot be discarded",
                  "leave out one of --imports and --discard-wheels");
    }

    m_input = StackSource::is_named_by(m_input) ? m_input : file_of_folder(m_input);
    if (StackSource::is_named_by(m_input)) {
      audit_cells(m_cells.open(m_input), m_options, report, context);
    } else {
      m_cells.refuse(m_input);
      audit_input(m_input, m_options, report, context);
    }
  }

 private:
  std::string m_input;
  CellOptions m_cells;
  Strings m_gpus;
  std::optional<std::string> m_driver;
  std::optional<std::string> m_glibc;
  std::optional<std::string> m_python;
  std::optional<std::string> m_platform;
  AuditOptions m_options;
};

}  // namespace

std::unique_ptr<Subcommand> make_audit_command() {
  return std::make_unique<AuditCommand>();
}

}  // namespace stackpin
