#include "cli/command.hpp"
#include "workflow/edit.hpp"

namespace stackpin {
namespace {

class AddCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.required_argument("STACK", m_request.stack, "A stack file");
    options.remaining_arguments("REQUIREMENT", m_request.to_add, "Such as flax or 'torch>=2.9'");
    options.flag("--no-lock", m_request.no_lock, "Edit the stack file alone");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    if (m_request.to_add.empty()) {
      throw Error(Exit::bad_input, "REQUIREMENT is required", "see `stackpin add --help`");
    }
    edit_stack(m_request, report, context);
  }

 private:
  EditRequest m_request;
};

}  // namespace

std::unique_ptr<Subcommand> make_add_command() {
  return std::make_unique<AddCommand>();
}

}  // namespace stackpin
