#pragma once

#include <string>
#include <vector>

#include "report/html_markup.hpp"
#include "report/report.hpp"

// Each of these gives nothing if the report has nothing for it.

namespace stackpin::html {

struct Verdict {
  Tone tone = Tone::unsure;
  std::string headline;
};

/// It is good only for exit status 0 with no warning, where some check passed or none was due.
Verdict verdict_of(const Report& report);

/// The verdict, with the error or else the reason.
Markup show_verdict(const Report& report);
Markup show_totals(const Report& report);
Markup show_error(const Report& report);
/// Single values, such as an image's digest.
Markup show_values(const Report& report);
Markup show_summary(const Report& report);

Markup show_findings(const Report& report);
Markup show_checks(const Report& report);
Markup show_grid(const Report& report);
Markup show_architectures(const Report& report);
Markup show_host(const Report& report);
/// With the sizes that an audit's report has.
Markup show_packages(const PackageVersions& packages, const Report& report);

Markup show_layers(const Report& report);
Markup show_timings(const Report& report);
/// Copies by GPU or by node, and collectives by message size.
Markup show_bandwidth(const Report& report);

Markup show_cells(const Report& report);
/// The pins that are the same in every cell that has any. The cells themselves list only the rest.
PackageVersions shared_packages(const Report& report);

std::string_view style_sheet();

}  // namespace stackpin::html
