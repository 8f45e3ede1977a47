#include "workflow/init.hpp"
#include "cli/command.hpp"

namespace stackpin {
namespace {

class InitCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.optional_argument(
        "NAME", m_request.source,
        "A shipped stack (default: jax-cpu), or a project's folder, lock or requirements");
    options.flag("--follow", m_request.follows,
                 "Read that file on every run, in place of copying its versions");
    options.option("--python", "V", m_python, "Take the project's versions for this Python");
    options.flag("--host", m_request.from_host,
                 "Target this host's GPUs and driver; with a GPU, the default is jax-cuda12");
    options.option("-o,--output", "FILE", m_request.output,
                   "The stack file to write (default: stack.toml)");
    options.flag("--force", m_request.force, "Replace the stack file, and its lock, if they exist");
  }

  void run(Report& report, const Context& context) override {
    m_request.python = parse_if_given(m_python, parse_python);
    init_stack(m_request, report.result.emplace<InitResult>(), context.findings);
  }

 private:
  InitRequest m_request;
  std::optional<std::string> m_python;
};

}  // namespace

std::unique_ptr<Subcommand> make_init_command() {
  return std::make_unique<InitCommand>();
}

}  // namespace stackpin
