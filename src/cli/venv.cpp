#include "cli/command.hpp"
#include "workflow/use_stack.hpp"

namespace stackpin {
namespace {

class VenvCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.required_argument("DIR", m_folder,
                              "A new folder, or a virtual environment to bring into line");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    report.result = make_venv(StackSource::open(m_stack), m_folder, context);
  }

 private:
  std::string m_stack;
  std::string m_folder;
};

}  // namespace

std::unique_ptr<Subcommand> make_venv_command() {
  return std::make_unique<VenvCommand>();
}

}  // namespace stackpin
