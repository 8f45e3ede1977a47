#include "workflow/fetch.hpp"
#include "cli/command.hpp"

namespace stackpin {
namespace {

class FetchCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.flag("--no-base", m_request.no_base, "Fetch the wheels alone");
    options.flag("--frozen", m_request.frozen,
                 "Refuse a missing lock, or anything that differs from it");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    fetch_stack(StackSource::open(m_stack), m_request, report, context);
  }

 private:
  std::string m_stack;
  FetchRequest m_request;
};

}  // namespace

std::unique_ptr<Subcommand> make_fetch_command() {
  return std::make_unique<FetchCommand>();
}

}  // namespace stackpin
