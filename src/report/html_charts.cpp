#include "report/html_charts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace stackpin::html {
namespace {

/// From 0 to 100, whatever a log has claimed.
double share(double value, double whole) {
  const double ratio = value / whole;
  return std::isfinite(ratio) ? 100 * std::clamp(ratio, 0.0, 1.0) : 0;
}

std::string percent(double value) {
  return fmt::format("{:.2f}%", value);
}

Markup line(const std::string& kind, double x1, double y1, double x2, double y2) {
  return tag_with(
      "line." + kind,
      {{"x1", percent(x1)}, {"y1", percent(y1)}, {"x2", percent(x2)}, {"y2", percent(y2)}});
}

Markup draw_bar(const Bar& bar, double most) {
  const auto rectangle = [](const char* selector, double width) {
    return tag_with(selector,
                    {{"y", "4"}, {"width", percent(width)}, {"height", "12"}, {"rx", "2"}});
  };
  const auto mark = [&](const char* kind, double value) {
    return value > 0 ? line(kind, share(value, most), 0, share(value, most), 100) : Markup();
  };
  return tag_with(
      "svg", {{"width", "100%"}, {"height", "20"}, {"aria-hidden", "true"}},
      rectangle("rect.track", 100) +
          rectangle(bar.failed ? "rect.value.bad" : "rect.value", share(bar.value, most)) +
          mark("peak", bar.peak) + mark("usual", bar.usual));
}

/// 1, 2 or 5 times a power of ten, of which at most five cover `most`.
double round_step(double most) {
  const double power = std::pow(10, std::floor(std::log10(most / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= most) {
      return factor * power;
    }
  }
  return 10 * power;
}

/// Powers of two across, and GB/s from zero upward.
class Plot {
 public:
  Plot(std::vector<cluster::Row> rows, double floor) : m_rows(std::move(rows)) {
    double most = std::max(floor, 1e-3);
    for (const cluster::Row& row : m_rows) {
      most = std::max({most, row.bus_bandwidth, row.algorithm_bandwidth});
      m_first = std::min(m_first, static_cast<int>(std::floor(power_of(row))));
      m_last = std::max(m_last, static_cast<int>(std::ceil(power_of(row))));
    }
    most = 1.03 * std::min(most, 1e9);
    m_step = round_step(most);
    m_steps = static_cast<int>(std::ceil(most / m_step));
  }

  [[nodiscard]] double y(double rate) const { return 100 - share(rate, m_steps * m_step); }

  [[nodiscard]] Markup axes() const {
    Markup marks;
    for (int i = 0; i <= m_steps; ++i) {
      const double height = y(i * m_step);
      marks += line("rule", 0, height, 100, height) +
               tag_with("text.left", {{"x", "-8"}, {"y", percent(height)}, {"dy", "4"}},
                        fmt::format("{:g}", i * m_step));
    }
    // Down from the largest size, which is the one that is judged. A narrow screen drops every
    // other.
    const int stride = ((m_last - m_first) / 9) + 1;
    bool is_minor = false;
    for (int power = std::min(m_last, 63); power >= m_first; power -= stride) {
      marks += line("rule", x(power), 0, x(power), 100) +
               tag_with(is_minor ? "text.minor" : "text",
                        {{"x", percent(x(power))}, {"y", "100%"}, {"dy", "20"}},
                        message_size(std::uint64_t{1} << static_cast<unsigned>(power)));
      is_minor = !is_minor;
    }
    return marks;
  }

  [[nodiscard]] Markup series(const std::string& kind, double cluster::Row::* rate) const {
    std::string path;
    Markup points;
    std::uint64_t previous = 0;
    for (const cluster::Row& row : m_rows) {
      const double across = x(power_of(row));
      // A sweep may start again, for another type or cycle.
      path += fmt::format("{}{:.2f} {:.2f}", previous == 0 || row.bytes < previous ? 'M' : 'L',
                          across, y(row.*rate));
      previous = row.bytes;
      points += tag_with(
          "circle." + kind, {{"cx", percent(across)}, {"cy", percent(y(row.*rate))}, {"r", "3.5"}},
          tag("title",
              fmt::format("{}: {} {:.2f} GB/s", message_size(row.bytes), kind, row.*rate)));
    }
    // A path takes no percentages, so it lies in a box that stretches.
    return tag_with("svg", {{"viewBox", "0 0 100 100"}, {"preserveAspectRatio", "none"}},
                    tag_with("path." + kind, {{"d", path}})) +
           points;
  }

 private:
  static double power_of(const cluster::Row& row) {
    return std::log2(static_cast<double>(row.bytes));
  }

  [[nodiscard]] double x(double power) const {
    return m_first == m_last ? 50 : share(power - m_first, m_last - m_first);
  }

  std::vector<cluster::Row> m_rows;
  int m_first = 63;
  int m_last = 0;
  double m_step = 0;
  int m_steps = 0;
};

}  // namespace

Markup bar_chart(const std::vector<Bar>& bars, std::size_t shown) {
  double most = 0;
  for (const Bar& bar : bars) {
    most = std::max({most, bar.value, bar.peak, bar.usual});
  }
  Items rows;
  for (const Bar& bar : bars) {
    rows.push_back(tag(
        "li",
        tag("span.label", bar.failed ? bar.label + " " + badge(Tone::bad, "fail") : bar.label) +
            draw_bar(bar, most) + tag("span.figure", bar.figure) + tag("span.remark", bar.remark)));
  }
  return long_list("ul.bars", rows, shown);
}

Markup line_key(const std::string& kind, const std::string& meaning) {
  const bool is_upright = kind == "peak" || kind == "usual";
  return tag(
      "span",
      tag_with("svg",
               {{"width", is_upright ? "6" : "28"}, {"height", "14"}, {"aria-hidden", "true"}},
               is_upright ? line(kind, 50, 0, 50, 100) : line(kind, 0, 50, 100, 50)) +
          meaning);
}

Markup sweep_chart(const std::vector<cluster::Row>& rows, double floor) {
  std::vector<cluster::Row> sized = rows;
  std::erase_if(sized, [](const cluster::Row& row) { return row.bytes == 0; });
  if (sized.empty()) {
    return {};
  }
  const Plot plot(std::move(sized), floor);
  Markup drawing = plot.axes();
  Markup legend = line_key("bus", "bus bandwidth") + line_key("algorithm", "algorithm bandwidth");
  if (floor > 0) {
    drawing += line("floor", 0, plot.y(floor), 100, plot.y(floor));
    legend +=
        line_key("floor", fmt::format("floor of {} GB/s, for the bus at the largest size", floor));
  }
  drawing += plot.series("algorithm", &cluster::Row::algorithm_bandwidth) +
             plot.series("bus", &cluster::Row::bus_bandwidth);
  return tag("p.legend", legend) +
         tag("div.plot",
             tag_with("svg",
                      {{"width", "100%"},
                       {"height", "260"},
                       {"role", "img"},
                       {"aria-label", "GB/s by message size. The table below has the figures."}},
                      drawing));
}

std::string message_size(std::uint64_t bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const auto unit =
      std::has_single_bit(bytes) ? static_cast<unsigned>(std::countr_zero(bytes)) / 10 : 0U;
  return fmt::format("{} {}", bytes >> (10 * unit), units.at(unit));
}

}  // namespace stackpin::html
