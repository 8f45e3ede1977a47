#include <fmt/core.h>

#include "report/html.hpp"
#include "report/html_sections.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

using html::Markup;
using html::tag;
using html::tag_with;

struct Section {
  const char* id;
  const char* title;
  Markup content;
};

std::vector<Section> sections_of(const Report& report) {
  const bool is_matrix = !report.cells.empty();
  const PackageVersions packages =
      report.packages() != nullptr ? *report.packages() : html::shared_packages(report);
  std::vector<Section> sections = {
      {"grid", "GPU support", html::show_grid(report)},
      {"findings", "Findings", html::show_findings(report)},
      {"cells", "Cells", html::show_cells(report)},
      {"checks", is_matrix ? "Failed checks" : "Checks", html::show_checks(report)},
      {"bandwidth", "Bandwidth", html::show_bandwidth(report)},
      {"layers", "Layers", html::show_layers(report)},
      {"architectures", "GPU code", html::show_architectures(report)},
      {"host", "Host", html::show_host(report)},
      {"timings", "Timings", html::show_timings(report)},
      {"packages", is_matrix ? "Packages in every cell" : "Packages",
       html::show_packages(packages, report)},
      {"output", "Output", html::show_values(report) + html::show_summary(report)}};
  std::erase_if(sections, [](const Section& section) { return section.content.empty(); });
  return sections;
}

/// Nothing may be fetched or run, and no style but our own sheet applies.
std::string security_policy() {
  Sha256 hash;
  hash.update(html::style_sheet());
  const std::string base64 = replace_all(replace_all(hash.base64url(), "-", "+"), "_", "/") + "=";
  return fmt::format(
      "default-src 'none'; style-src 'sha256-{}'; base-uri 'none'; form-action 'none'", base64);
}

Markup head_of(const Report& report, const std::string& title) {
  return tag_with("meta", {{"charset", "utf-8"}}) +
         tag_with("meta", {{"name", "generator"}, {"content", "stackpin"}}) +
         tag_with("meta",
                  {{"http-equiv", "Content-Security-Policy"}, {"content", security_policy()}}) +
         tag_with("meta",
                  {{"name", "viewport"}, {"content", "width=device-width, initial-scale=1"}}) +
         tag("title", fmt::format("{}: {}", html::verdict_of(report).headline, title));
}

Markup body_of(const Report& report, const std::string& title) {
  const std::vector<Section> sections = sections_of(report);
  Markup links;
  Markup content;
  for (const Section& section : sections) {
    links += tag_with("a", {{"href", fmt::format("#{}", section.id)}}, section.title);
    content +=
        tag_with("section.card", {{"id", section.id}}, tag("h2", section.title) + section.content);
  }
  const std::string status = fmt::format("exit status {}", static_cast<int>(report.status()));
  return tag("header", tag("h1", title) + tag("p.muted", status)) +
         tag("main", html::show_verdict(report) + html::show_totals(report) +
                         (sections.size() > 2 ? tag("nav", links) : Markup()) + content);
}

}  // namespace

std::string format_html(const Report& report, const std::string& title) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>{}\n<style>{}</style>\n</head>\n{}\n</html>\n",
      head_of(report, title).source(), html::style_sheet(),
      tag("body", body_of(report, title)).source());
}

}  // namespace stackpin
