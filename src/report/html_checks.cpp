// Findings and checks. What fails comes first, so that folding a long list hides the least.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/html_sections.hpp"

namespace stackpin::html {
namespace {

constexpr std::size_t findings_shown = 20;
constexpr std::size_t checks_shown = 40;

/// From worst to best.
constexpr std::array statuses = {CheckStatus::fail, CheckStatus::skip, CheckStatus::pass};

Tone tone_of(CheckStatus status) {
  if (status == CheckStatus::pass) {
    return Tone::good;
  }
  return status == CheckStatus::skip ? Tone::idle : Tone::bad;
}

Markup show_finding(const Report& report, const Finding& finding) {
  const Tone mild = finding.severity == Severity::note ? Tone::fair : Tone::caution;
  const Tone tone = report.fails_on(finding) ? Tone::bad : mild;
  return tag(toned("li", tone),
             tag("p.head", badge(tone, name_of(finding.severity)) + tag("code", finding.code) +
                               tag_if_any("span.muted", finding.package)) +
                 tag("p.message", finding.message) + tag_if_any("p.hint", finding.hint));
}

Markup show_check(const Check& check) {
  const Markup libraries = fold("GPU libraries", tag_if_any("pre", join(check.libraries, "\n")));
  return tag("tr.check",
             tag("td", badge(tone_of(check.status), name_of(check.status))) +
                 tag("td.name", check.name) + tag("td.device", check.device) +
                 tag("td.number", fmt::format("{:.2f} s", check.seconds)) +
                 tag("td.detail",
                     tag_if_any(contains(trim(check.detail), "\n") ? "pre" : "p", check.detail) +
                         libraries));
}

void add_once(Strings& list, const std::string& item) {
  if (std::ranges::find(list, item) == list.end()) {
    list.push_back(item);
  }
}

/// A host runs the same checks on each GPU, which a table by GPU shows at a glance.
Markup show_checks_by_gpu(const std::vector<Check>& checks) {
  Strings headings = {"Check"};
  Strings names;
  std::map<std::pair<std::string, std::string>, const Check*> worst;
  for (const Check& check : checks) {
    if (check.device.starts_with("gpu:")) {
      add_once(headings, check.device);
      add_once(names, check.name);
      const Check*& known = worst[{check.name, check.device}];
      known = known == nullptr || check.status == CheckStatus::fail ? &check : known;
    }
  }
  Items rows;
  for (const std::string& name : names) {
    Markup cells = tag("td.name", name);
    for (std::size_t i = 1; i < headings.size(); ++i) {
      const Check* check = worst[{name, headings[i]}];
      cells += check == nullptr ? tag("td.muted", "not run")
                                : tag_with("td", {{"title", check->detail}},
                                           badge(tone_of(check->status), name_of(check->status)));
    }
    rows.push_back(tag("tr", cells));
  }
  return headings.size() > 2 ? tag("div.grid", table(headings, rows, rows.size())) : Markup();
}

}  // namespace

Markup show_findings(const Report& report) {
  Items items;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    for (const Finding& finding : report.findings) {
      if (finding.severity == severity) {
        items.push_back(show_finding(report, finding));
      }
    }
  }
  return long_list("ul.findings", items, findings_shown);
}

Markup show_checks(const Report& report) {
  if (!report.checks) {
    return {};
  }
  const std::vector<Check>& checks = *report.checks;
  const bool is_matrix = !report.cells.empty();
  const Markup by_gpu = report.host() != nullptr ? show_checks_by_gpu(checks) : Markup();
  Items rows;
  Items in_overview;
  for (const CheckStatus status : statuses) {
    // Each cell of a matrix lists the rest of its own.
    if (is_matrix && status != CheckStatus::fail) {
      break;
    }
    for (const Check& check : checks) {
      if (check.status == status) {
        const bool is_covered =
            !by_gpu.empty() && check.device.starts_with("gpu:") && status != CheckStatus::fail;
        (is_covered ? in_overview : rows).push_back(show_check(check));
      }
    }
  }
  const std::size_t shown = std::min(rows.size(), checks_shown);
  rows.insert(rows.end(), in_overview.begin(), in_overview.end());
  return by_gpu + table({"Result", "Check", "Device", ">Time", "Detail"}, rows, shown);
}

}  // namespace stackpin::html
