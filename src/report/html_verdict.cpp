// The top of the page: the answer, and the totals behind it.

#include <fmt/core.h>

#include <algorithm>

#include "report/html_sections.hpp"
#include "report/summary.hpp"

namespace stackpin::html {
namespace {

std::size_t count(const Report& report, Severity severity) {
  return static_cast<std::size_t>(
      std::ranges::count(report.findings, severity, &Finding::severity));
}

std::size_t count(const Report& report, CheckStatus status) {
  return report.checks
             ? static_cast<std::size_t>(std::ranges::count(*report.checks, status, &Check::status))
             : 0;
}

/// Commands that judge something end their summary with the judgement.
bool ends_with_judgement(const Report& report) {
  return !report.error && (report.checks || report.grid() != nullptr || !report.cells.empty());
}

Verdict verdict_on_error(Exit status) {
  if (status == Exit::no) {
    return {Tone::bad, "Failed"};
  }
  if (status == Exit::bad_input) {
    return {Tone::bad, "Bad usage or input"};
  }
  return {Tone::unsure, status == Exit::interrupted ? "Interrupted" : "Could not find out"};
}

Markup total(const std::string& figure, const std::string& name, Tone tone = Tone::idle) {
  return tag(toned("div", tone), tag("dt", name) + tag("dd", figure));
}

/// Zero is no cause for a colour.
Markup total(std::size_t number, const std::string& name, Tone tone) {
  return total(std::to_string(number), name, number > 0 ? tone : Tone::idle);
}

Markup facts_of(const InitResult& result) {
  return fact("path", result.stack_file);
}

Markup facts_of(const LockResult& result) {
  return fact("path", result.path);
}

Markup facts_of(const DockerfileResult& result) {
  return fact("path", result.folder.string());
}

Markup facts_of(const BuildResult& result) {
  if (result.digest.empty()) {
    return {};
  }
  return fact("digest", result.digest) + fact("image", result.name) +
         fact("tag", result.release_tag) +
         fact("loaded", result.loaded ? human_size(result.loaded->bytes) : "") +
         fact("pushed", result.pushed_bytes ? human_size(*result.pushed_bytes) : "");
}

Markup facts_of(const ClusterWriteResult& result) {
  return fact("name", result.job_name) + fact("path", result.document ? result.document->path : "");
}

Markup facts_of(const ClusterResult& result) {
  return fact("name", result.job_name);
}

Markup facts_of(const ExportResult& result) {
  return fact("path", result.document ? result.document->path : "");
}

Markup facts_of(const CacheResult& result) {
  Markup facts = fact("path", result.path) + fact("bytes", human_size(result.total_bytes()));
  for (const auto& [part, usage] : result.parts) {
    facts += fact(part, human_size(usage.bytes));
  }
  return facts + fact("removed", result.removed ? human_size(result.removed->bytes) : "");
}

/// The other results have sections of their own.
template <typename Other>
Markup facts_of(const Other& /*result*/) {
  return {};
}

}  // namespace

Verdict verdict_of(const Report& report) {
  if (report.error) {
    return verdict_on_error(report.status());
  }
  const std::size_t warnings = count(report, Severity::warning);
  if (report.status() != Exit::yes) {
    const bool only_warnings =
        count(report, Severity::error) + count(report, CheckStatus::fail) == 0;
    return {Tone::bad, only_warnings ? fmt::format("Failed on {}, under --strict",
                                                   count_of(warnings, "warning"))
                                     : "Failed"};
  }
  if (report.checks && count(report, CheckStatus::pass) == 0) {
    return {Tone::unsure, "No check ran"};
  }
  return warnings > 0 ? Verdict{Tone::caution, "OK, with " + count_of(warnings, "warning")}
                      : Verdict{Tone::good, "OK"};
}

Markup show_error(const Report& report) {
  return report.error
             ? tag("p.message", report.error->what()) + tag_if_any("p.hint", report.error->hint())
             : Markup();
}

Markup show_verdict(const Report& report) {
  const Verdict verdict = verdict_of(report);
  const Markup reason =
      ends_with_judgement(report)
          ? tag_if_any("p.message", std::string(trim(last_lines(summary_of(report), 1))))
          : show_error(report);
  return tag_with(toned("section.verdict", verdict.tone), {{"id", "verdict"}},
                  tag_with("span.sign", {{"aria-hidden", "true"}}, sign_of(verdict.tone)) +
                      tag("div", tag("h2", verdict.headline) + reason));
}

Markup show_totals(const Report& report) {
  Markup totals;
  if (!report.cells.empty()) {
    const auto good = static_cast<std::size_t>(std::ranges::count(
        report.cells, Exit::yes, [](const CellReport& cell) { return cell.report.status(); }));
    totals += total(good, "Cells OK", Tone::good) +
              total(report.cells.size() - good, "Cells not OK", Tone::bad);
  }
  if (report.checks) {
    totals += total(count(report, CheckStatus::pass), "Checks passed", Tone::good) +
              total(count(report, CheckStatus::fail), "Checks failed", Tone::bad) +
              total(count(report, CheckStatus::skip), "Checks skipped", Tone::idle);
  }
  // "0 errors" would mislead where the work was cut short.
  if (!report.error || !report.findings.empty()) {
    totals += total(count(report, Severity::error), "Errors", Tone::bad) +
              total(count(report, Severity::warning), "Warnings",
                    report.strict ? Tone::bad : Tone::caution);
  }
  if (const PackageVersions* packages = report.packages()) {
    totals += total(packages->size(), "Packages", Tone::idle);
  }
  if (const auto* audit = report.get<AuditResult>(); audit != nullptr && audit->oldest_driver) {
    totals += total(std::to_string(audit->oldest_working_driver.value_or(*audit->oldest_driver)),
                    "Oldest driver");
  }
  if (const auto* build = report.get<BuildResult>()) {
    for (const BuildResult::PlatformImage& image : build->images) {
      totals += total(human_size(image.size), fmt::format("Size, {}", image.platform.name));
    }
  }
  return tag_if_any("dl.totals", totals);
}

Markup show_values(const Report& report) {
  return tag_if_any("dl.facts.wide",
                    std::visit([](const auto& result) { return facts_of(result); }, report.result));
}

Markup show_summary(const Report& report) {
  const std::string text = report.document() != nullptr ? *report.document() : summary_of(report);
  if (trim(text).empty() || (ends_with_judgement(report) && !contains(trim(text), "\n"))) {
    return {};
  }
  const bool is_shown_elsewhere = ends_with_judgement(report) || !report.cells.empty();
  return fold(count_of(split_lines(trim(text)).size(), "line"), tag("pre", text),
              !is_shown_elsewhere);
}

}  // namespace stackpin::html
