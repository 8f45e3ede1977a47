#include <fmt/core.h>

#include <algorithm>

#include "cli/cells.hpp"
#include "cli/command.hpp"
#include "hardware/gpu_list.hpp"
#include "workflow/audit_input.hpp"

namespace stackpin {
namespace {

template <typename Parse>
auto parse_if_given(const std::optional<std::string>& text, Parse parse) {
  return text ? std::optional(parse(*text)) : std::nullopt;
}

class AuditCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.required_argument(
        "INPUT", m_input, "A stack, lock, requirements file, wheel, library, environment or image");
    m_cells.declare(options);
    options.repeatable("--gpu", "G", m_gpus,
                       "A model, capability, list or instance type to run on");
    options.option("--driver", "V", m_driver, "The oldest driver to run on");
    options.option("--glibc", "V", m_glibc, "The C library to run on");
    options.option("--python", "V", m_python, "Resolve for this Python (default: 3.13)");
    options.option("--platform", "P", m_platform,
                   "linux/amd64 or linux/arm64, where the input has a choice");
    options.option("--as-of", "DATE", m_options.as_of, "Ignore wheels uploaded after YYYY-MM-DD");
    options.flag("--no-deps", m_options.no_dependencies,
                 "Take the requirements as the whole environment");
    options.flag("--discard-wheels", m_options.discard_wheels,
                 "Keep the facts of what is downloaded, but not the wheels");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    m_options.gpus = parse_all_gpus(m_gpus);
    m_options.driver = parse_if_given(m_driver, parse_driver);
    m_options.glibc = parse_if_given(m_glibc, parse_glibc);
    m_options.python = parse_if_given(m_python, parse_python);
    m_options.platform = parse_if_given(m_platform, Platform::parse);

    if (!StackSource::is_named_by(m_input)) {
      m_cells.refuse(m_input);
      judge(read_audit_input(m_input, m_options, context), report);
      return;
    }
    for_each_cell(m_cells.open(m_input), report, context,
                  [&](const StackSource& source, Report& part, const Context& of_cell) {
                    judge(read_audit_input(source, m_options, of_cell), part);
                  });
  }

 private:
  static void judge(const AuditSubject& subject, Report& report) {
    const PhaseTimer timer(report.timings, "audit");
    const Audit audit = audit_packages(subject.packages, subject.linkage, subject.target);
    report.findings = audit.findings;
    report.grid = audit.grid;
    report.architectures = subject.architectures;
    report.packages = versions_of(subject.packages);
    report.packages->merge(versions_of(subject.target.installed));
    std::ranges::copy_if(subject.packages, std::back_inserter(report.wheels),
                         [](const LockedPackage& p) { return !p.sha256.empty(); });
    if (audit.oldest_driver) {
      report.values["oldest_driver"] = std::to_string(*audit.oldest_driver);
      report.summary = fmt::format("oldest driver: {}\n", *audit.oldest_driver);
    }
    const auto count = [&](Severity severity) {
      return count_of(static_cast<std::size_t>(
                          std::ranges::count(audit.findings, severity, &Finding::severity)),
                      name_of(severity));
    };
    const AuditTarget& target = subject.target;
    report.summary += fmt::format(
        "{}, {} {}; the code was read, not run\n", count(Severity::error), count(Severity::warning),
        target.gpus.empty() ? "with no GPU named (--gpu names one)"
                            : "for " + Target{target.gpus, target.driver}.describe());
  }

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
