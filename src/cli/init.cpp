#include "workflow/init.hpp"
#include "cli/command.hpp"

namespace stackpin {
namespace {

class InitCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.optional_argument(
        "NAME", m_request.source,
        "A shipped stack (default: jax-cpu), a requirements file or a pyproject.toml");
    options.flag("--host", m_request.from_host,
                 "Target this host's GPUs and driver; with a GPU, the default is jax-cuda12");
    options.option("-o,--output", "FILE", m_request.output,
                   "The stack file to write (default: stack.toml)");
    options.flag("--force", m_request.force, "Replace the stack file, and its lock, if they exist");
  }

  void run(Report& report, const Context& /*context*/) override {
    init_stack(m_request, report.result.emplace<InitResult>());
  }

 private:
  InitRequest m_request;
};

}  // namespace

std::unique_ptr<Subcommand> make_init_command() {
  return std::make_unique<InitCommand>();
}

}  // namespace stackpin
