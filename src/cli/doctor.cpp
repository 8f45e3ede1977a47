#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "util/console.hpp"
#include "workflow/doctor.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

class DoctorCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.optional_argument("STACK", m_stack, "Also tell whether this stack's lock runs here");
    options.option("--burn", "DURATION", m_options.burn,
                   "Also keep each GPU at work for this long, such as 90s, 10m or 2h");
    options.option("--timeout", "SECONDS", m_options.timeout,
                   "The limit for each GPU, on top of the burn (default: 60)");
    options.option("--host-root", "DIR", m_options.host_root,
                   "Where the host's /dev, /etc, /proc and /sys are mounted");
  }

  void run(Report& report, const Context& context) override {
    std::optional<LockFile> lock;
    if (m_stack) {
      lock = matching_lock(StackSource::open(*m_stack));
    }
    // A CPU stack runs whatever state the GPUs are in.
    m_options.list_only = lock && !lock->stack.target && !m_options.burn;
    if (m_options.burn) {
      say("checking the GPUs, with a burn of " + *m_options.burn);
    }
    const HostReport probed = run_probe(m_options);
    report.host = probed.host.json;
    std::ranges::copy(probed.timings, std::back_inserter(report.timings));
    std::vector<Check>& checks = report.checks.emplace();
    if (!m_options.list_only) {
      checks = probed.checks;
      report.findings = probed.findings;
    }
    if (m_stack && lock) {
      const StackVerdict verdict = judge_stack_on(probed.host, *m_stack, *lock, context);
      checks.push_back(verdict.check);
      std::ranges::copy(verdict.audit.findings, std::back_inserter(report.findings));
      report.grid = verdict.audit.grid;
      report.packages = verdict.packages;
    }
    const auto count = [&](CheckStatus status) {
      return std::ranges::count(checks, status, &Check::status);
    };
    report.summary =
        fmt::format("{}, which has {}, {}: {} passed, {} failed, {} skipped\n", probed.host.name,
                    probed.host.describe(), report.status() == Exit::yes ? "is OK" : "FAILED",
                    count(CheckStatus::pass), count(CheckStatus::fail), count(CheckStatus::skip));
  }

 private:
  /// An empty one, from a script's unset variable, is refused.
  std::optional<std::string> m_stack;
  ProbeOptions m_options;
};

}  // namespace

std::unique_ptr<Subcommand> make_doctor_command() {
  return std::make_unique<DoctorCommand>();
}

}  // namespace stackpin
