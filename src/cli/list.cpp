#include "cli/command.hpp"
#include "formats/stack_source.hpp"

namespace stackpin {
namespace {

class ListCommand : public Subcommand {
 public:
  void declare(Options& /*options*/) override {}

  void run(Report& report, const Context& /*context*/) override {
    std::vector<Stack> stacks;
    std::vector<Strings> rows = {{"NAME", "PYTHON", "TARGET", "PACKAGES"}};
    for (const std::string& name : shipped_stack_names()) {
      if (const auto source = StackSource::shipped(name)) {
        const Stack& stack = stacks.emplace_back(source->stack);
        rows.push_back({name, source->cell.name.empty() ? stack.python.str() : "matrix",
                        stack.target ? stack.target->describe() : "-", join(stack.packages, " ")});
      }
    }
    report.stacks = std::move(stacks);
    report.summary = format_table(rows);
  }
};

}  // namespace

std::unique_ptr<Subcommand> make_list_command() {
  return std::make_unique<ListCommand>();
}

}  // namespace stackpin
