#include <fmt/core.h>

#include <algorithm>

#include "report/report.hpp"

namespace stackpin {
namespace {

void gather_findings(Report& report) {
  std::vector<std::pair<Finding, Strings>> groups;
  std::map<std::tuple<Severity, std::string, std::string, std::string, std::string>, std::size_t>
      positions;
  for (const auto& [cell, part] : report.cells) {
    std::vector<Finding> findings = part.findings;
    if (part.error) {
      findings.push_back(
          {"cell-failed", Severity::error, "", part.error->what(), part.error->hint()});
    }
    for (const Finding& finding : findings) {
      const auto [position, is_new] = positions.try_emplace(
          {finding.severity, finding.code, finding.package, finding.message, finding.hint},
          groups.size());
      if (is_new) {
        groups.emplace_back(finding, Strings());
      }
      groups[position->second].second.push_back(cell.name);
    }
  }
  for (auto& [finding, cells] : groups) {
    finding.message = fmt::format("{}: {}", join_some(cells, 2), finding.message);
    report.findings.push_back(finding);
  }
}

void gather_checks_and_timings(Report& report) {
  for (const auto& [cell, part] : report.cells) {
    for (Check check : part.checks.value_or(std::vector<Check>())) {
      check.name = fmt::format("{}/{}", cell.name, check.name);
      (report.checks ? *report.checks : report.checks.emplace()).push_back(check);
    }
    for (const auto& [phase, seconds] : part.timings) {
      const auto known = std::ranges::find(report.timings, phase, &Timings::value_type::first);
      (known != report.timings.end() ? *known : report.timings.emplace_back(phase, 0)).second +=
          seconds;
    }
  }
}

}  // namespace

void gather_cells(Report& report) {
  gather_findings(report);
  gather_checks_and_timings(report);
  report.has_gathered_cells = true;

  std::map<Exit, std::size_t> counts;
  for (const CellReport& cell : report.cells) {
    ++counts[cell.report.status()];
  }
  // One plain no answers the question. Without one, a cell that could not be judged leaves it open.
  for (const Exit status : {Exit::bad_input, Exit::undetermined}) {
    if (!report.error && counts[Exit::no] == 0 && counts[status] > 0) {
      report.error = Error(status, count_of(counts[status], "cell") + " could not be done",
                           "see the cell-failed findings");
    }
  }
}

}  // namespace stackpin
