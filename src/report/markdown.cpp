#include "report/markdown.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/diff.hpp"
#include "report/summary.hpp"

namespace stackpin {
namespace {

std::string markdown_findings(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("- **{}** {}: {}{}\n", name_of(finding.severity),
                        markdown_text(finding.code), markdown_text(finding.message),
                        finding.hint.empty() ? "" : "<br>Hint: " + markdown_text(finding.hint));
  }
  return text.empty() ? "" : text + "\n";
}

std::string markdown_grid(const Grid& grid) {
  std::vector<Strings> rows = {{"Package", "Version"}};
  std::ranges::transform(grid.gpus, std::back_inserter(rows[0]), &Gpu::name);
  for (const Grid::Row& row : grid.rows) {
    Strings& cells = rows.emplace_back(Strings{row.package, row.version});
    for (const Support support : row.cells) {
      cells.emplace_back(name_of(support));
    }
  }
  return markdown_table(rows);
}

std::string markdown_checks(const std::vector<Check>& checks) {
  std::vector<Strings> rows = {{"Check", "Result", "Device", "Seconds", "Detail"}};
  for (const Check& check : checks) {
    rows.push_back({check.name, check.status == CheckStatus::fail ? "FAIL" : name_of(check.status),
                    check.device, fmt::format("{:.1f}", check.seconds), check.detail});
  }
  return markdown_table(rows);
}

}  // namespace

std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(trim(text))) {
    if (c == '\n') {
      escaped += "<br>";
      continue;
    }
    if (contains("\\`*_[]<>|&~#$", {&c, 1})) {
      escaped += '\\';
    }
    escaped += c;
    // A backslash does not stop @name from notifying someone, or #12 from marking that issue.
    escaped += c == '@' || c == '#' ? "<!-- -->" : "";
  }
  // An address would become a link, which takes in the backslashes and frees the < after one.
  return replace_all(replace_all(escaped, "://", "\\://"), "www.", "www\\.");
}

std::string markdown_table(const std::vector<Strings>& rows) {
  if (rows.size() < 2) {
    return "";
  }
  std::string text;
  for (const Strings& row : rows) {
    Strings cells;
    std::ranges::transform(row, std::back_inserter(cells), markdown_text);
    text += fmt::format("| {} |\n", join(cells, " | "));
    if (&row == rows.data()) {
      text += fmt::format("|{}|\n", join(Strings(row.size(), "---"), "|"));
    }
  }
  return text + "\n";
}

std::string markdown_block(std::string_view text) {
  constexpr std::size_t most_lines = 100;
  Strings lines = split_lines(printable(trim(text)));
  if (trim(text).empty()) {
    return "";
  }
  if (const std::size_t count = lines.size(); count > most_lines) {
    lines.resize(most_lines);
    lines.push_back(fmt::format("... and {} more", count_of(count - most_lines, "line")));
  }
  std::string fence = "```";
  while (contains(text, fence)) {
    fence += fence;
  }
  return fmt::format("{0}text\n{1}\n{0}\n\n", fence, join(lines, "\n"));
}

std::string format_markdown(const Report& report) {
  const auto* diff = report.get<DiffResult>();
  std::string text;
  if (const auto& error = report.error) {
    text = markdown_block(fmt::format("error: {}\n{}{}", error->what(),
                                      error->hint().empty() ? "" : "hint: ", error->hint()));
  }
  return text + markdown_findings(report.findings) +
         (report.grid() != nullptr ? markdown_grid(*report.grid()) : "") +
         markdown_checks(report.checks.value_or(std::vector<Check>())) +
         (diff != nullptr ? format_diff_markdown(diff->comparisons)
                          : markdown_block(summary_of(report)));
}

}  // namespace stackpin
