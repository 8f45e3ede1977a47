#include "cli/command.hpp"
#include "workflow/use_stack.hpp"

namespace stackpin {
namespace {

class RunCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.remaining_arguments("COMMAND", m_request.command,
                                "After --; by default, the image's own");
    options.choice("--device", "device", {"auto", "cpu", "gpu"}, m_request.device,
                   "auto gives it the GPUs if the stack has a target (default: auto)");
    options.repeatable("-e,--env", "NAME[=VALUE]", m_request.variables,
                       "Set a variable, or pass on this shell's");
    options.repeatable("-v,--volume", "FROM:TO", m_request.volumes, "Also mount this folder");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    run_in_stack(StackSource::open(m_stack), m_request, report, context);
  }

  void reserve_stdout() override { m_request.leaves_stdout = true; }

 private:
  std::string m_stack;
  RunRequest m_request;
};

}  // namespace

std::unique_ptr<Subcommand> make_run_command() {
  return std::make_unique<RunCommand>();
}

}  // namespace stackpin
