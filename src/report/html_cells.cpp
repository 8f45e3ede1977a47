// A matrix: a map of its cells, the values that go with failure, and each cell's own report.

#include <fmt/core.h>

#include <algorithm>

#include "report/html_sections.hpp"
#include "report/summary.hpp"
#include "report/text.hpp"

namespace stackpin::html {
namespace {

constexpr std::size_t cells_shown = 25;
constexpr std::size_t failures_opened = 2;
/// A key with more, such as one that names each cell, tells nothing.
constexpr std::size_t most_values_of_key = 40;

bool is_ok(const CellReport& cell) {
  return cell.report.status() == Exit::yes;
}

std::string anchor(std::size_t position) {
  return fmt::format("cell-{}", position + 1);
}

Markup show_map(const std::vector<CellReport>& cells) {
  Markup map;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Verdict verdict = verdict_of(cells[i].report);
    const std::string title = fmt::format("{}: {}", cells[i].cell.name, verdict.headline);
    map += tag_with(toned("a", verdict.tone),
                    {{"href", "#" + anchor(i)}, {"title", title}, {"aria-label", title}},
                    sign_of(verdict.tone));
  }
  return tag("div.map", map);
}

Markup show_failures_by_value(const std::vector<CellReport>& cells) {
  struct Tally {
    std::size_t failed = 0;
    std::size_t all = 0;
  };
  std::map<std::string, std::map<std::string, Tally>> tallies;
  for (const CellReport& cell : cells) {
    const std::size_t failed = is_ok(cell) ? 0 : 1;
    for (const auto& [key, value] : cell.cell.values) {
      tallies[key][value].failed += failed;
      ++tallies[key][value].all;
    }
  }
  Items rows;
  for (const auto& [key, values] : tallies) {
    if (values.size() < 2 || values.size() > most_values_of_key || values.size() == cells.size()) {
      continue;
    }
    Markup badges;
    for (const auto& [value, tally] : values) {
      const Tone some = tally.failed == tally.all ? Tone::bad : Tone::caution;
      badges += badge(tally.failed == 0 ? Tone::good : some,
                      fmt::format("{}: {} of {}", value, tally.all - tally.failed, tally.all)) +
                " ";
    }
    rows.push_back(tag("tr", tag("td.name", key) + tag("td.detail.tallies", badges)));
  }
  return table({"Key", "Cells that are OK, by value"}, rows, rows.size());
}

Markup show_cell(const CellReport& cell, const PackageVersions& shared) {
  const Report& report = cell.report;
  Markup facts;
  for (const auto& [key, value] : cell.cell.values) {
    facts += fact(key, value);
  }
  PackageVersions own = report.packages() != nullptr ? *report.packages() : PackageVersions();
  std::erase_if(own, [&](const auto& pin) { return shared.contains(pin.first); });
  const auto part = [](const char* title, const Markup& content) {
    return content.empty() ? Markup() : tag("h3", title) + content;
  };
  return show_error(report) + tag_if_any("pre", summary_of(report)) +
         tag_if_any("dl.facts", facts) + part("Findings", show_findings(report)) +
         part("GPU support", show_grid(report)) + part("Checks", show_checks(report)) +
         part("Layers", show_layers(report)) +
         part("Packages that differ between cells", show_packages(own, report)) +
         tag_if_any("p.legend", format_timings(report.timings));
}

}  // namespace

PackageVersions shared_packages(const Report& report) {
  PackageVersions shared;
  bool is_first = true;
  for (const CellReport& cell : report.cells) {
    if (cell.report.packages() == nullptr) {
      continue;
    }
    const PackageVersions& pins = *cell.report.packages();
    if (std::exchange(is_first, false)) {
      shared = pins;
    }
    std::erase_if(shared, [&](const auto& pin) {
      const auto found = pins.find(pin.first);
      return found == pins.end() || found->second != pin.second;
    });
  }
  return shared;
}

Markup show_cells(const Report& report) {
  const std::vector<CellReport>& cells = report.cells;
  const PackageVersions shared = shared_packages(report);
  Items items;
  Items good;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Verdict verdict = verdict_of(cells[i].report);
    const bool ok = is_ok(cells[i]);
    // A link to what is inside a fold opens it.
    const Markup item =
        fold(tag("span.name", cells[i].cell.name) + badge(verdict.tone, verdict.headline),
             tag_with("div.cell", {{"id", anchor(i)}}, show_cell(cells[i], shared)),
             !ok && items.size() < failures_opened);
    (ok ? good : items).push_back(item);
  }
  const bool is_mixed = !items.empty() && !good.empty();
  std::ranges::move(good, std::back_inserter(items));
  return (cells.size() > 4 ? show_map(cells) : Markup()) +
         (is_mixed ? show_failures_by_value(cells) : Markup()) +
         long_list("div.cells", items, cells_shown);
}

}  // namespace stackpin::html
