#include "workflow/bundle.hpp"
#include "cli/command.hpp"

namespace stackpin {
namespace {

class BundleCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.option("-o,--output", "FILE", m_output, "The file to write (default: NAME.bundle.tar)");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    const StackSource source = StackSource::open(m_stack);
    report.result =
        bundle_stack(source, m_output.value_or(source.stack.name + ".bundle.tar"), context);
  }

 private:
  std::string m_stack;
  std::optional<std::string> m_output;
};

}  // namespace

std::unique_ptr<Subcommand> make_bundle_command() {
  return std::make_unique<BundleCommand>();
}

}  // namespace stackpin
