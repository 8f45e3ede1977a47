#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

namespace stackpin {

/// The tables, the findings and the summary. A grid wider than a `width` other than 0 is split.
std::string format_text(const Report& report, std::size_t width = 0);

/// "base 25.1 s, fetch 2.0 s".
std::string format_timings(const Timings& timings);

/// Lines up the cells of `rows` in columns. A last cell may have several lines.
std::string format_table(const std::vector<Strings>& rows);

}  // namespace stackpin
