#include "workflow/dockerfile.hpp"
#include "cli/command.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

class DockerfileCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.option("-o,--output", "DIR", m_folder, "The build context (default: dockerfiles/NAME)");
    options.flag("--wheels", m_with_wheels,
                 "Add the wheels and conda packages, so that it builds offline");
    options.option("--platform", "P", m_platform,
                   "Which of the lock's platforms (default: the first)");
  }

  void run(Report& report, const Context& context) override {
    const StackSource source = StackSource::open(m_stack);
    const LockFile file = current_lock(source, context);
    note_if_unaudited(source, file, context.findings);
    report.result = write_dockerfile(file.for_platform(parse_if_given(m_platform, Platform::parse)),
                                     m_folder, m_with_wheels, context);
  }

 private:
  std::string m_stack;
  std::optional<std::string> m_folder;
  std::optional<std::string> m_platform;
  bool m_with_wheels = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_dockerfile_command() {
  return std::make_unique<DockerfileCommand>();
}

}  // namespace stackpin
