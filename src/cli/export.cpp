#include "export/python_locks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "util/console.hpp"
#include "util/temporary.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

class ExportCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.choice("--format", "format", {"requirements", "pylock", "cyclonedx"}, m_format,
                   "What to write (default: by the file's ending)");
    options.option("-o,--output", "FILE", m_output, "The file to write (default: standard output)");
    options.option("--platform", "P", m_platform,
                   "Which of the lock's platforms (default: the first)");
  }

  void run(Report& report, const Context& context) override {
    const std::string format = choose_format();
    const StackSource source = StackSource::open(m_stack);
    std::error_code absent;
    if (fs::equivalent(m_output, m_stack, absent) ||
        fs::equivalent(m_output, source.lock_path, absent)) {
      throw Error(Exit::bad_input, m_output + " is the stack's own file", "choose another with -o");
    }
    const LockFile whole = current_lock(source, context);
    const Lock lock =
        whole.for_platform(m_platform ? Platform::parse(*m_platform) : whole.stack.platform);
    const fs::path folder = fs::path(m_output).parent_path();
    std::vector<Finding> findings;
    std::string text = format == "cyclonedx" ? export_cyclonedx(lock) : "";
    if (text.empty()) {
      text = format == "pylock" ? export_pylock(lock, folder)
                                : export_requirements(lock, folder, findings);
    }
    report.packages = lock.versions();
    if (m_output.empty()) {
      // Findings would be printed among its lines.
      for (const Finding& finding : findings) {
        warn(finding.message);
      }
      report.document = report.values["content"] = text;
      return;
    }
    report.findings = std::move(findings);
    make_folders(folder);
    write_file(m_output, text);
    report.values["path"] = m_output;
    report.summary = fmt::format("wrote {}\n", m_output);
  }

 private:
  [[nodiscard]] std::string choose_format() const {
    if (!m_format.empty()) {
      return m_format;
    }
    if (m_output.ends_with(".json")) {
      return "cyclonedx";
    }
    return m_output.ends_with(".toml") ? "pylock" : "requirements";
  }

  std::string m_stack;
  std::string m_format;
  std::string m_output;
  std::optional<std::string> m_platform;
};

}  // namespace

std::unique_ptr<Subcommand> make_export_command() {
  return std::make_unique<ExportCommand>();
}

}  // namespace stackpin
