// What was looked at: packages, their GPU code, and the host.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "report/html_host.hpp"
#include "report/html_sections.hpp"

namespace stackpin::html {
namespace {

constexpr std::size_t rows_shown = 24;
constexpr std::size_t packages_shown = 120;

struct Level {
  Tone tone;
  const char* word;
  const char* meaning;
};

/// In the order of Support.
constexpr std::array<Level, 5> levels = {{
    {Tone::good, "native", "has machine code for it"},
    {Tone::fair, "JIT", "the driver compiles PTX at first use"},
    {Tone::caution, "partial", "some of it does not run"},
    {Tone::unsure, "unknown", "could not be read"},
    {Tone::bad, "none", "does not run"},
}};

const Level& level_of(Support support) {
  return levels.at(static_cast<std::size_t>(support));
}

Markup plain_row(const Strings& texts) {
  Markup cells;
  for (const std::string& text : texts) {
    cells += tag("td", text);
  }
  return tag("tr", cells);
}

}  // namespace

Markup show_grid(const Report& report) {
  const Grid* grid = report.grid();
  if (grid == nullptr || grid->rows.empty()) {
    return {};
  }
  Strings headings = {"Package"};
  std::ranges::transform(grid->gpus, std::back_inserter(headings), &Gpu::name);
  std::set<Support> used;
  std::multimap<Support, Markup, std::greater<>> by_worst;
  for (const Grid::Row& row : grid->rows) {
    Markup cells = tag("td.name", Markup(row.package) + " " + tag("span.muted", row.version));
    Support worst = Support::native;
    for (const Support support : row.cells) {
      cells += tag("td", badge(level_of(support).tone, level_of(support).word));
      worst = std::max(worst, support);
      used.insert(support);
    }
    by_worst.emplace(worst, tag("tr", cells));
  }
  Items rows;
  for (const auto& each : by_worst) {
    rows.push_back(each.second);
  }
  Markup legend;
  for (const Support support : used) {
    const Level& level = level_of(support);
    legend += tag("span", badge(level.tone, level.word) + level.meaning);
  }
  return tag("p.muted", "From reading the packages' code, not from running it.") +
         tag("div.grid", table(headings, rows, rows_shown)) + tag("p.legend", legend);
}

Markup show_architectures(const Report& report) {
  const auto* audit = report.get<AuditResult>();
  if (audit == nullptr || !audit->architectures) {
    return {};
  }
  Items rows;
  for (const auto& [library, places] : *audit->architectures) {
    for (const auto& [place, counts] : places) {
      Strings parts;
      for (const auto& [architecture, count] : counts) {
        parts.push_back(fmt::format("{} × {}", count, architecture));
      }
      rows.push_back(tag(
          "tr", tag("td.name", library) + tag("td", place) + tag("td.detail", join(parts, ", "))));
    }
  }
  return table({"Library", "Place", "Images"}, rows, rows_shown);
}

Markup show_packages(const PackageVersions& packages, const Report& report) {
  std::map<std::string, std::uint64_t> sizes;
  if (const auto* audit = report.get<AuditResult>()) {
    for (const LockedPackage& wheel : audit->wheels) {
      sizes[wheel.name] = wheel.size;
    }
  }
  Items items;
  for (const auto& [name, version] : packages) {
    const std::uint64_t size = sizes[name];
    items.push_back(tag("li", tag("span", Markup(name) + " " + tag("span.muted", version)) +
                                  tag_if_any("small", size > 0 ? human_size(size) : "")));
  }
  return long_list("ul.packages", items, items.size() > packages_shown ? 0 : packages_shown);
}

Markup show_host(const Report& report) {
  if (report.host() == nullptr) {
    return {};
  }
  const HostDescription host = describe_host(*report.host());
  Markup facts;
  for (const auto& [name, value] : host.facts) {
    facts += fact(name, value);
  }
  Markup all = tag_if_any("dl.facts", facts);
  for (const std::vector<Strings>& texts : host.tables) {
    Items rows;
    std::transform(texts.begin() + 1, texts.end(), std::back_inserter(rows), plain_row);
    all += table(texts[0], rows, rows_shown);
  }
  return all;
}

}  // namespace stackpin::html
