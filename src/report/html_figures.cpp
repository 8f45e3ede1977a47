// What was measured: sizes, times and bandwidths.

#include <fmt/core.h>

#include <algorithm>

#include "hardware/copies.hpp"
#include "report/html_charts.hpp"
#include "report/html_sections.hpp"

namespace stackpin::html {
namespace {

constexpr std::size_t bars_shown = 16;

double measurement(const Check& check, const std::string& name) {
  const auto found = check.measurements.find(name);
  return found == check.measurements.end() ? 0 : found->second;
}

Bar rate_bar(const std::string& label, const Check& check, const char* name) {
  const double rate = measurement(check, name);
  return {
      .label = label,
      .value = rate,
      .figure = check.measurements.contains(name) ? fmt::format("{:.1f} GB/s", rate) : "no figure",
      .failed = check.status == CheckStatus::fail};
}

Markup panel(const std::string& title, const Markup& content) {
  return content.empty() ? Markup() : tag("figure", tag("figcaption", title) + content);
}

Markup show_by_gpu(const CopyKind& copy, const std::vector<Check>& checks) {
  std::vector<Bar> bars;
  Markup peak_key;
  Markup usual_key;
  for (const Check& check : checks) {
    if (check.name != copy.check || check.status == CheckStatus::skip) {
      continue;
    }
    Bar& bar = bars.emplace_back(rate_bar(check.device, check, copy.measurement));
    bar.peak = measurement(check, "peak_gb_per_second");
    if (bar.peak > 0) {
      bar.remark = fmt::format("{:.0f}% of peak", 100 * bar.value / bar.peak);
      peak_key = line_key("peak", "its memory's peak");
    }
    if (const double percent = measurement(check, "siblings_percent");
        copy.has_siblings_percent && percent > 0) {
      bar.usual = 100 * bar.value / percent;
      usual_key = line_key("usual", "its siblings' median");
    }
  }
  return panel(fmt::format("Copies {}", copy.title),
               bar_chart(bars, bars.size()) + tag_if_any("p.legend", peak_key + usual_key));
}

Markup show_by_node(const CopyKind& copy, const std::vector<Check>& checks) {
  constexpr std::string_view prefix = "node.";
  std::multimap<double, Bar> slowest_first;
  for (const Check& check : checks) {
    if (check.name.starts_with(prefix) && check.measurements.contains(copy.node_measurement)) {
      const Bar bar = rate_bar(check.name.substr(prefix.size()), check, copy.node_measurement);
      slowest_first.emplace(bar.value, bar);
    }
  }
  std::vector<Bar> bars;
  for (const auto& each : slowest_first) {
    bars.push_back(each.second);
  }
  Markup legend;
  if (bars.size() > 1) {
    for (Bar& bar : bars) {
      bar.usual = bars[bars.size() / 2].value;
    }
    legend = tag("p.legend", line_key("usual", "the median of all nodes"));
  }
  return panel(fmt::format("Copies {}: each node's slowest", copy.title),
               bar_chart(bars, bars_shown) + legend);
}

Markup show_sweep(const cluster::CollectiveRun& sweep, const std::string& name, double floor) {
  Items rows;
  for (const cluster::Row& row : sweep.rows) {
    const bool is_right = row.checked && row.wrong == 0;
    const std::string wrong = row.checked ? std::to_string(row.wrong) : "unchecked";
    rows.push_back(
        tag("tr", tag("td.number", message_size(row.bytes)) +
                      tag("td.number", fmt::format("{:.1f}", row.seconds * 1e6)) +
                      tag("td.number", fmt::format("{:.2f}", row.algorithm_bandwidth)) +
                      tag("td.number", fmt::format("{:.2f}", row.bus_bandwidth)) +
                      tag("td.number", is_right ? Markup(wrong) : badge(Tone::bad, wrong))));
  }
  const Markup figures =
      table({">Size", ">Time (µs)", ">Algorithm (GB/s)", ">Bus (GB/s)", ">Wrong values"}, rows,
            rows.size());
  return panel(fmt::format("{}{} on {}: GB/s by message size", name.empty() ? "" : name + ", ",
                           sweep.program, count_of(sweep.rank_count, "rank")),
               sweep_chart(sweep.rows, floor) + fold("The figures", figures));
}

Markup show_sweeps(const std::vector<cluster::CollectiveRun>& sweeps,
                   const std::vector<Check>& checks) {
  Markup all;
  for (std::size_t i = 0; i < sweeps.size(); ++i) {
    // As the verdict names the checks of each run.
    const std::string name = sweeps.size() == 1 ? "" : fmt::format("test {}", i + 1);
    const std::string wanted = name.empty() ? "bandwidth" : fmt::format("bandwidth[{}]", name);
    const auto check = std::ranges::find(checks, wanted, &Check::name);
    all += show_sweep(sweeps[i], name,
                      check == checks.end() ? 0 : measurement(*check, "floor_gb_per_second"));
  }
  return all;
}

}  // namespace

Markup show_bandwidth(const Report& report) {
  if (!report.checks) {
    return {};
  }
  const std::vector<Check>& checks = *report.checks;
  Markup panels;
  for (const CopyKind& copy : copy_kinds) {
    panels += report.host() != nullptr ? show_by_gpu(copy, checks) : show_by_node(copy, checks);
  }
  const auto* judged = report.get<ClusterResult>();
  return (judged != nullptr && judged->runs ? show_sweeps(*judged->runs, checks) : Markup()) +
         tag_if_any("div.panels", panels);
}

Markup show_layers(const Report& report) {
  const auto* build = report.get<BuildResult>();
  if (build == nullptr) {
    return {};
  }
  Markup all;
  for (const BuildResult::PlatformImage& image : build->images) {
    std::vector<Bar> bars;
    bars.reserve(image.layers.size());
    for (const BuildResult::LayerEntry& layer : image.layers) {
      bars.push_back(
          {.label = tag_with("span.brief", {{"title", layer.digest + "\n" + layer.description}},
                             layer.description),
           .value = static_cast<double>(layer.size),
           .figure = human_size(layer.size)});
    }
    all += panel(fmt::format("{}: {} from the bottom up, compressed", image.platform.name,
                             count_of(bars.size(), "layer")),
                 bar_chart(bars, bars.size()));
  }
  return all;
}

Markup show_timings(const Report& report) {
  std::vector<Bar> bars;
  for (const auto& [phase, seconds] : report.timings) {
    bars.push_back({.label = phase, .value = seconds, .figure = fmt::format("{:.2f} s", seconds)});
  }
  const char* caveat =
      report.cells.empty() ? "Phases may overlap." : "Summed over the cells. Phases may overlap.";
  return bar_chart(bars, bars.size()) + (bars.size() > 1 ? tag("p.legend", caveat) : Markup());
}

}  // namespace stackpin::html
