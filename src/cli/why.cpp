#include "cli/command.hpp"
#include "workflow/outdated.hpp"

namespace stackpin {
namespace {

class WhyCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.required_argument("PACKAGE", m_package, "A package in its lock");
    options.option("--platform", "P", m_platform,
                   "Which of the lock's platforms (default: the first)");
  }

  void run(Report& report, const Context& context) override {
    explain_package(StackSource::open(m_stack), parse_if_given(m_platform, Platform::parse),
                    m_package, report, context);
  }

 private:
  std::string m_stack;
  std::string m_package;
  std::optional<std::string> m_platform;
};

}  // namespace

std::unique_ptr<Subcommand> make_why_command() {
  return std::make_unique<WhyCommand>();
}

}  // namespace stackpin
