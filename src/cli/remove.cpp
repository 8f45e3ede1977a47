#include "cli/command.hpp"
#include "workflow/edit.hpp"

namespace stackpin {
namespace {

class RemoveCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.required_argument("STACK", m_request.stack, "A stack file");
    options.remaining_arguments("PACKAGE", m_request.to_remove, "A name under `packages`");
    options.flag("--no-lock", m_request.no_lock, "Edit the stack file alone");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    if (m_request.to_remove.empty()) {
      throw Error(Exit::bad_input, "PACKAGE is required", "see `stackpin remove --help`");
    }
    edit_stack(m_request, report, context);
  }

 private:
  EditRequest m_request;
};

}  // namespace

std::unique_ptr<Subcommand> make_remove_command() {
  return std::make_unique<RemoveCommand>();
}

}  // namespace stackpin
