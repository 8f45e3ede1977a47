#include "cli/command.hpp"
#include "formats/stack_source.hpp"

namespace stackpin {
namespace {

class ListCommand : public Subcommand {
 public:
  void declare(Options& /*options*/) override {}

  void run(Report& report, const Context& /*context*/) override {
    ListResult& result = report.result.emplace<ListResult>();
    for (const std::string& name : shipped_stack_names()) {
      if (const auto source = StackSource::shipped(name)) {
        result.entries.push_back({source->stack, !source->cell.name.empty()});
      }
    }
  }
};

}  // namespace

std::unique_ptr<Subcommand> make_list_command() {
  return std::make_unique<ListCommand>();
}

}  // namespace stackpin
