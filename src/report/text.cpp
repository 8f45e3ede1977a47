#include "report/text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/summary.hpp"
#include "util/terminal.hpp"

namespace stackpin {
namespace {

/// The probe tells a failure twice: as its check's detail, and as a finding with a hint.
bool is_told_as_a_finding(const Check& check, const std::vector<Finding>& findings) {
  const std::string ending = ": " + check.detail;
  return std::ranges::any_of(
      findings, [&](const Finding& finding) { return finding.message.ends_with(ending); });
}

std::string format_checks(const std::vector<Check>& checks, const std::vector<Finding>& findings) {
  std::vector<Strings> rows;
  for (const Check& check : checks) {
    const bool failed = check.status == CheckStatus::fail;
    std::string detail = check.detail;
    if (failed) {
      // A failure's detail is long, so it goes under its row.
      detail = is_told_as_a_finding(check, findings) ? "see below" : "\n" + check.detail;
    }
    rows.push_back({failed ? "FAIL" : name_of(check.status), check.name,
                    check.device.empty() ? "-" : check.device,
                    fmt::format("{:4.1f} s", check.seconds), detail});
  }
  return format_table(rows);
}

/// For the GPUs from `first` up to `end`.
std::string format_columns(const Grid& grid, std::size_t first, std::size_t end) {
  std::vector<Strings> rows = {{"PACKAGE", "VERSION"}};
  for (const Grid::Row& row : grid.rows) {
    rows.push_back({row.package, row.version});
  }
  for (std::size_t column = first; column < end; ++column) {
    rows[0].push_back(grid.gpus[column].name);
    for (std::size_t i = 0; i < grid.rows.size(); ++i) {
      const Support support = grid.rows[i].cells.at(column);
      rows[i + 1].emplace_back(support == Support::jit ? "JIT" : name_of(support));
    }
  }
  return format_table(rows);
}

std::string format_grid(const Grid& grid, std::size_t width) {
  if (grid.rows.empty()) {
    return "";
  }
  Strings parts;
  std::size_t first = 0;
  for (std::size_t end = 2; width > 0 && end <= grid.gpus.size(); ++end) {
    const std::string wider = format_columns(grid, first, end);
    if (wrap_lines(wider, width) != wider) {
      parts.push_back(format_columns(grid, first, end - 1));
      first = end - 1;
    }
  }
  parts.push_back(format_columns(grid, first, grid.gpus.size()));
  return join(parts, "\n");
}

std::string format_architectures(const ArchitectureCounts& counts) {
  std::string text;
  for (const auto& [library, places] : counts) {
    for (const auto& [place, architectures] : places) {
      text += fmt::format("{} ({}):", library, place);
      for (const auto& [architecture, count] : architectures) {
        text += fmt::format(" {}:{}", architecture, count);
      }
      text += '\n';
    }
  }
  return text;
}

std::string format_findings(const std::vector<Finding>& findings) {
  std::string text;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    const Finding& finding = findings[i];
    text += fmt::format("{}[{}]: {}\n", name_of(finding.severity), finding.code,
                        replace_all(finding.message, "\n", "\n  "));
    const bool next_has_same_hint = i + 1 < findings.size() && findings[i + 1].hint == finding.hint;
    if (!finding.hint.empty() && !next_has_same_hint) {
      text += fmt::format("  hint: {}\n", finding.hint);
    }
  }
  return text;
}

}  // namespace

std::string format_table(const std::vector<Strings>& rows) {
  std::vector<std::size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], display_width(row[i]));
    }
  }
  std::string text;
  for (const Strings& row : rows) {
    std::string cells;
    for (std::size_t i = 0; i < row.size(); ++i) {
      cells += fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    const char* indent = "";
    for (const std::string& line : split_lines(cells)) {
      text += indent + line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
      indent = "      ";
    }
  }
  return text;
}

std::string format_text(const Report& report, std::size_t width) {
  if (const std::string* document = report.document()) {
    return *document;
  }
  const auto* audit = report.get<AuditResult>();
  return printable((audit != nullptr && audit->architectures
                        ? format_architectures(*audit->architectures)
                        : "") +
                   (report.grid() != nullptr ? format_grid(*report.grid(), width) : "") +
                   format_checks(report.checks.value_or(std::vector<Check>()), report.findings) +
                   format_findings(report.findings) + summary_of(report));
}

std::string format_timings(const Timings& timings) {
  Strings phases;
  for (const auto& [phase, seconds] : timings) {
    phases.push_back(fmt::format("{} {:.1f} s", phase, seconds));
  }
  return join(phases, ", ");
}

}  // namespace stackpin
