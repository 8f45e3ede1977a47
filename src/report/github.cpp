#include "report/github.hpp"

#include <fmt/core.h>

#include <optional>

#include "report/markdown.hpp"
#include "util/environment.hpp"

namespace stackpin {
namespace {

std::string escape_data(std::string_view text) {
  // `##[` is inert in a command's data, unless another tool puts something before the line.
  return replace_all(replace_all(replace_all(printable(text), "%", "%25"), "\n", "%0A"), "##[",
                     "## [");
}

std::string escape_property(std::string_view text) {
  return replace_all(replace_all(escape_data(text), ":", "%3A"), ",", "%2C");
}

/// The properties for "PATH" or "PATH:LINE", if that is a file in the workspace.
std::optional<std::string> locate(const std::string& place) {
  const Strings parts = split(place, ':');
  std::error_code unreadable;
  if (parts.empty() || !contains(parts[0], ".") || !fs::is_regular_file(parts[0], unreadable)) {
    return std::nullopt;
  }
  const fs::path path = fs::relative(fs::absolute(parts[0], unreadable),
                                     get_env("GITHUB_WORKSPACE").value_or("."), unreadable);
  if (path.empty() || *path.begin() == "..") {
    return std::nullopt;
  }
  const auto line = parts.size() > 1 ? parse_unsigned(parts[1]) : std::nullopt;
  return fmt::format("file={},{}", escape_property(path.string()),
                     line ? fmt::format("line={},", *line) : "");
}

/// A message starts with its places, the outermost first: "stack.toml:3: more.txt:7: ...".
std::optional<std::string> place_in(const std::string& message) {
  const std::string first_line = message.substr(0, message.find('\n'));
  std::optional<std::string> found;
  for (const std::string& part : split(replace_all(first_line, ": ", "\n"), '\n')) {
    for (const std::string& candidate : {part.substr(0, part.find(' ')), part}) {
      if (const auto place = locate(candidate); place && (!found || contains(*place, ",line="))) {
        found = place;
      }
    }
  }
  return found;
}

const char* verdict_of(Exit status) {
  if (status == Exit::yes) {
    return "OK";
  }
  return status == Exit::no ? "FAILED" : "could not finish";
}

}  // namespace

std::string format_annotations(const Report& report, const std::string& input) {
  const std::string otherwise = locate(input).value_or("");
  std::string text;
  const auto annotate = [&](const char* level, const std::string& title, const std::string& message,
                            const std::string& hint) {
    text += fmt::format("::{} {}title={}::{}\n", level, place_in(message).value_or(otherwise),
                        escape_property(title),
                        escape_data(hint.empty() ? message : message + "\nhint: " + hint));
  };
  if (report.error) {
    annotate("error", "stackpin", report.error->what(), report.error->hint());
  }
  for (const Check& check : report.checks.value_or(std::vector<Check>())) {
    if (check.status == CheckStatus::fail) {
      annotate("error", check.name + " failed", check.detail, "");
    }
  }
  for (const Finding& finding : report.findings) {
    const char* level = finding.severity == Severity::note ? "notice" : "warning";
    annotate(report.fails_on(finding) ? "error" : level, finding.code, finding.message,
             finding.hint);
  }
  return text;
}

void append_step_summary(const fs::path& path, const Report& report, const std::string& title) {
  // GitHub's limit is 1 MiB.
  constexpr std::uint64_t most_bytes = 1'000'000;
  const File file = File::open_to_append(path);
  const std::string heading =
      fmt::format("\n### {}: {}\n\n", markdown_text(title), verdict_of(report.status()));
  const std::string text = format_markdown(report);
  file.write(heading + (file.size() + text.size() <= most_bytes
                            ? text
                            : "The result is too long for a summary. See the log.\n"));
}

}  // namespace stackpin
