#include "workflow/export.hpp"
#include "cli/command.hpp"

namespace stackpin {
namespace {

class ExportCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_request.stack);
    options.choice("--format", "format", {"requirements", "pylock", "cyclonedx"}, m_request.format,
                   "What to write (default: by the file's ending)");
    options.option("-o,--output", "FILE", m_request.output,
                   "The file to write (default: standard output)");
    options.option("--platform", "P", m_platform,
                   "Which of the lock's platforms (default: the first)");
  }

  void run(Report& report, const Context& context) override {
    m_request.platform = parse_if_given(m_platform, Platform::parse);
    export_lock(m_request, report, context);
  }

 private:
  ExportRequest m_request;
  std::optional<std::string> m_platform;
};

}  // namespace

std::unique_ptr<Subcommand> make_export_command() {
  return std::make_unique<ExportCommand>();
}

}  // namespace stackpin
