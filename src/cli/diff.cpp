#include "report/diff.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/comparison.hpp"
#include "cli/command.hpp"
#include "hardware/gpu_list.hpp"
#include "workflow/lock_argument.hpp"

namespace stackpin {
namespace {

class DiffCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.required_argument("A", m_before,
                              "The earlier lock: a file, a stack, or REVISION:PATH in git");
    options.required_argument("B", m_after, "The later lock");
    options.choice("--format", "format", {"text", "json", "markdown"}, m_format,
                   "How to print it (default: text)");
    options.flag("--fail-on-loss", m_fails_on_loss,
                 "Exit 1 if B loses a GPU, or needs too new a driver");
    options.repeatable("--gpu", "G", m_gpus, "Judge this GPU alone (default: all that are known)");
  }

  void run(Report& report, const Context& /*context*/) override {
    const Target chosen = {parse_all_gpus(m_gpus)};
    const PhaseTimer timer(report.timings, "diff");
    const LockArgument before = LockArgument::read(m_before, report.findings);
    const LockArgument after = LockArgument::read(m_after, report.findings);
    after.require_present();
    // A misspelt path must not pass for a new lock, which can lose nothing.
    if (fs::weakly_canonical(fs::absolute(before.path)) !=
        fs::weakly_canonical(fs::absolute(after.path))) {
      before.require_present();
    }

    if (m_fails_on_loss && before.cells.empty()) {
      report.findings.push_back({"nothing-compared", Severity::warning, "",
                                 m_before + " does not exist, so nothing can count as lost",
                                 "if the stack was renamed, compare with its old name"});
    }
    const std::vector<Comparison> comparisons =
        compare_locks(before.cells, after.cells, chosen.gpus);
    std::ranges::move(
        find_losses(comparisons, m_fails_on_loss ? Severity::error : Severity::warning),
        std::back_inserter(report.findings));
    report.json_members["comparisons"] = format_diff_json(comparisons);
    report.summary = (report.findings.empty() ? "" : "\n") + format_diff_text(comparisons);
    m_markdown = format_diff_markdown(comparisons);
  }

  [[nodiscard]] OutputFormat output_format() const override { return m_format; }
  [[nodiscard]] std::string markdown() const override { return m_markdown; }

 private:
  std::string m_before;
  std::string m_after;

  bool m_fails_on_loss = false;
  Strings m_gpus;
  OutputFormat m_format = OutputFormat::text;
  std::string m_markdown;
};

}  // namespace

std::unique_ptr<Subcommand> make_diff_command() {
  return std::make_unique<DiffCommand>();
}

}  // namespace stackpin
