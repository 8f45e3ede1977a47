#pragma once

#include <string>
#include <vector>

#include "cluster/collective_log.hpp"
#include "report/html_markup.hpp"

// Positions are in percent, so a chart takes any width while its text keeps its size.

namespace stackpin::html {

struct Bar {
  Markup label;
  double value = 0;
  /// The value as it is printed, and any words under it.
  std::string figure;
  std::string remark;
  bool failed = false;
  /// Where a solid and a dotted mark stand. Zero for none.
  double peak = 0;
  double usual = 0;
};

/// A row for each bar, on one scale from zero. Those after the first `shown` are folded.
Markup bar_chart(const std::vector<Bar>& bars, std::size_t shown);

/// For a legend: a sample of the line whose class is `kind`, and what it stands for.
Markup line_key(const std::string& kind, const std::string& meaning);

/// Bandwidth by message size. A `floor` of zero is none. Nothing, if no row has a size.
Markup sweep_chart(const std::vector<cluster::Row>& rows, double floor);

/// "512 KiB", or bytes for what is no power of two.
std::string message_size(std::uint64_t bytes);

}  // namespace stackpin::html
