#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/parser.hpp"
#include "report/github.hpp"
#include "report/html.hpp"
#include "report/json.hpp"
#include "report/junit.hpp"
#include "report/markdown.hpp"
#include "report/metrics.hpp"
#include "report/result_file.hpp"
#include "report/text.hpp"
#include "util/console.hpp"
#include "util/environment.hpp"
#include "util/file.hpp"
#include "util/interrupt.hpp"
#include "util/terminal.hpp"
#include "util/workflow_commands.hpp"

namespace stackpin {
namespace {

/// One run of the program, from its arguments to all that it prints.
class Program {
 public:
  explicit Program(Strings arguments) : m_arguments(std::move(arguments)) {}

  Exit run() {
    attempt([&] { execute(); });
    if (!m_report.timings.empty()) {
      say("took: " + format_timings(m_report.timings));
    }
    attempt([&] {
      File(dup(STDOUT_FILENO), "to standard output").write(without_workflow_commands(output()));
    });
    // Last, so that they have every failure that the exit status has.
    write_files();
    if (m_report.error) {
      show_error(m_report.error->what(), m_report.error->hint());
    }
    if (is_under_github() && m_invocation.answer.empty()) {
      tell_github();
    }
    return m_report.status();
  }

 private:
  /// The first failure is the one that is reported.
  void attempt(const std::function<void()>& action) {
    try {
      action();
    } catch (const std::exception& failure) {
      m_report.error = m_report.error.value_or(as_error(failure));
    }
  }

  /// If one cannot be written, the others must say so too.
  void write_files() {
    const bool had_error = m_report.error.has_value();
    for (const ResultFile& file : m_files) {
      attempt([&] { file.write(m_report); });
    }
    if (!had_error && m_report.error) {
      write_files();
    }
  }

  void start_file(const ResultFile::Kind& kind, const ResultFile::Format& format) {
    const auto path = early_argument(m_arguments, kind.option);
    if (!path) {
      return;
    }
    std::error_code absent;
    for (const ResultFile& file : m_files) {
      if (fs::equivalent(file.path(), *path, absent)) {
        throw Error(Exit::bad_input,
                    fmt::format("{} and {} both name {}", file.option(), kind.option, *path),
                    "give each a file of its own");
      }
    }
    m_files.emplace_back(kind, *path, format);
  }

  /// "stackpin audit stack.toml".
  [[nodiscard]] std::string title() const {
    return without_credentials(
        trim(fmt::format("{} {}", replace_all(command_name(m_arguments), ".", " "),
                         join(m_invocation.inputs, " "))));
  }

  void execute() {
    attempt([&] {
      start_file(ResultFile::junit, [this](const Report& report) {
        return format_junit(report, command_name(m_arguments));
      });
    });
    attempt([&] {
      start_file(ResultFile::html,
                 [this](const Report& report) { return format_html(report, title()); });
    });
    if (command_name(m_arguments) == "stackpin.doctor") {
      attempt([&] {
        start_file(ResultFile::metrics, [this](const Report& report) {
          return format_metrics(report, std::ranges::count(m_arguments, "--passive") != 0);
        });
      });
    }
    if (m_report.error) {
      return;
    }
    m_invocation = parse_command_line(m_arguments);
    if (!m_invocation.command) {
      m_files.clear();  // Help proves nothing.
      return;
    }
    set_quiet(m_invocation.quiet);
    m_report.strict = m_invocation.strict;
    if (asks_for_json(m_arguments)) {
      m_invocation.command->reserve_stdout();
    }
    m_invocation.command->run(m_report, {m_report.timings, m_report.findings, m_invocation.engine});
  }

  [[nodiscard]] std::string output() const {
    const Terminal terminal = Terminal::of(STDOUT_FILENO);
    if (!m_invocation.answer.empty()) {
      // Help is for people, even in a pager.
      return wrap_lines(m_invocation.answer, terminal.width > 0 ? terminal.width : 80);
    }
    const OutputFormat format =
        m_invocation.command ? m_invocation.command->output_format() : OutputFormat::text;
    if (format == OutputFormat::json || asks_for_json(m_arguments)) {
      return format_json(m_report);
    }
    if (format == OutputFormat::markdown) {
      return format_markdown(m_report);
    }
    const std::string text = format_text(m_report, terminal.width);
    return m_report.document() != nullptr ? text : terminal.show(text);
  }

  /// This only repeats the result, so a failure here does not change it.
  void tell_github() const {
    const Strings& inputs = m_invocation.inputs;
    try {
      File(dup(STDERR_FILENO), "to standard error")
          .write(format_annotations(m_report, inputs.empty() ? "" : inputs.back()));
      if (const auto path = get_env("GITHUB_STEP_SUMMARY")) {
        append_step_summary(*path, m_report, title());
      }
    } catch (const std::exception& error) {
      warn(error.what());
    }
  }

  Strings m_arguments;
  Invocation m_invocation;
  Report m_report;
  std::vector<ResultFile> m_files;
};

}  // namespace
}  // namespace stackpin

int main(int argc, char** argv) {
  stackpin::handle_interrupts();
  return static_cast<int>(stackpin::Program({argv + 1, argv + argc}).run());
}
