#include "workflow/diff.hpp"
#include "cli/command.hpp"
#include "hardware/gpu_list.hpp"

namespace stackpin {
namespace {

class DiffCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.required_argument(
        "A", m_before,
        "The earlier lock: ours or another tool's, a stack, or REVISION:PATH in git");
    options.required_argument("B", m_after, "The later lock");
    options.choice("--format", "format", {"text", "json", "markdown"}, m_format,
                   "How to print it (default: text)");
    options.flag("--fail-on-loss", m_fails_on_loss,
                 "Exit 1 if B loses a GPU, or needs too new a driver");
    options.repeatable("--gpu", "G", m_gpus, "Judge this GPU alone (default: all that are known)");
    options.option("--python", "V", m_python, "Read another tool's lock for this Python");
  }

  void run(Report& report, const Context& context) override {
    report.result = diff_locks(
        m_before, m_after,
        {.gpus = parse_all_gpus(m_gpus), .python = parse_if_given(m_python, parse_python)},
        m_fails_on_loss, context);
  }

  [[nodiscard]] OutputFormat output_format() const override { return m_format; }

 private:
  std::string m_before;
  std::string m_after;

  bool m_fails_on_loss = false;
  Strings m_gpus;
  std::optional<std::string> m_python;
  OutputFormat m_format = OutputFormat::text;
};

}  // namespace

std::unique_ptr<Subcommand> make_diff_command() {
  return std::make_unique<DiffCommand>();
}

}  // namespace stackpin
