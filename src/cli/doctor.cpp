#include "workflow/doctor.hpp"
#include "cli/command.hpp"

namespace stackpin {
namespace {

class DoctorCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.optional_argument("STACK", m_stack, "Also tell whether this stack's lock runs here");
    options.option("--burn", "DURATION", m_options.burn,
                   "Also keep each GPU at work for this long, such as 90s, 10m or 2h");
    options.flag("--passive", m_options.passive,
                 "Check health alone. It runs no kernel, so it is safe beside a job");
    options.option("--metrics", "FILE", m_metrics,
                   "Also write the result in Prometheus's text format");
    options.option("--timeout", "SECONDS", m_options.timeout,
                   "The limit for each GPU, on top of the burn (default: 60)");
    options.option("--host-root", "DIR", m_options.host_root,
                   "Where the host's /dev, /etc, /proc and /sys are mounted");
  }

  void run(Report& report, const Context& context) override {
    examine_host(m_stack, m_options, report, context);
  }

 private:
  /// An empty one, from a script's unset variable, is refused.
  std::optional<std::string> m_stack;
  ProbeOptions m_options;
  /// main() writes it, so that it also tells of a run that could not start.
  std::optional<std::string> m_metrics;
};

}  // namespace

std::unique_ptr<Subcommand> make_doctor_command() {
  return std::make_unique<DoctorCommand>();
}

}  // namespace stackpin
