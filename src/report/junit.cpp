#include "report/junit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/markup_text.hpp"
#include "report/summary.hpp"

namespace stackpin {
namespace {

struct Case {
  std::string name;
  /// "failure", "error", "skipped", or empty for a pass.
  std::string element;
  std::string text;
  double seconds = 0;
};

Case case_of(const Check& check) {
  static const std::map<CheckStatus, std::string> elements = {
      {CheckStatus::pass, ""}, {CheckStatus::fail, "failure"}, {CheckStatus::skip, "skipped"}};
  return {check.device.empty() ? check.name : fmt::format("{} [{}]", check.name, check.device),
          elements.at(check.status), check.detail, check.seconds};
}

Case case_of(const Finding& finding, bool fails) {
  return {fmt::format("{}[{}]{}{}", name_of(finding.severity), finding.code,
                      finding.package.empty() ? "" : " ", finding.package),
          fails ? "failure" : "",
          finding.message + (finding.hint.empty() ? "" : "\nhint: " + finding.hint)};
}

Case verdict_case(const Report& report) {
  if (report.error) {
    const std::string& hint = report.error->hint();
    return {"verdict", "error", report.error->what() + (hint.empty() ? "" : "\nhint: " + hint)};
  }
  return {"verdict", report.status() == Exit::yes ? "" : "failure", summary_of(report)};
}

std::string format_case(const Case& each, const std::string& name, const std::string& suite) {
  const std::string_view text = trim(each.text);
  const std::string body =
      each.element.empty()
          ? fmt::format("<system-out>{}</system-out>", escape_markup(text))
          : fmt::format(R"(<{0} message="{1}">{2}</{0}>)", each.element,
                        escape_markup(text.substr(0, text.find('\n'))), escape_markup(text));
  return fmt::format(
      "    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n      {}\n    </testcase>\n",
      escape_markup(suite), escape_markup(name), each.seconds, body);
}

}  // namespace

std::string format_junit(const Report& report, const std::string& suite) {
  std::vector<Case> cases;
  for (const Check& check : report.checks.value_or(std::vector<Check>())) {
    cases.push_back(case_of(check));
  }
  for (const Finding& finding : report.findings) {
    cases.push_back(case_of(finding, report.fails_on(finding)));
  }
  cases.push_back(verdict_case(report));

  double seconds = 0;
  for (const auto& phase : report.timings) {
    seconds += phase.second;
  }
  const auto count = [&](std::string_view element) {
    return std::ranges::count(cases, element, &Case::element);
  };
  const std::string totals =
      fmt::format(R"(name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")",
                  escape_markup(suite), cases.size(), count("failure"), count("error"),
                  count("skipped"), seconds);
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0}>\n", totals);
  // Some CI systems keep only one of the cases that share a name.
  std::map<std::string, int> uses;
  for (const Case& each : cases) {
    const int use = ++uses[each.name];
    xml += format_case(each, use == 1 ? each.name : fmt::format("{} ({})", each.name, use), suite);
  }
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace stackpin
