#include "workflow/outdated.hpp"
#include "cli/command.hpp"

namespace stackpin {
namespace {

class OutdatedCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.option("--platform", "P", m_platform,
                   "Which of the lock's platforms (default: the first)");
  }

  void run(Report& report, const Context& context) override {
    report.result = find_outdated(StackSource::open(m_stack),
                                  parse_if_given(m_platform, Platform::parse), context);
  }

 private:
  std::string m_stack;
  std::optional<std::string> m_platform;
};

}  // namespace

std::unique_ptr<Subcommand> make_outdated_command() {
  return std::make_unique<OutdatedCommand>();
}

}  // namespace stackpin
