#pragma once

#include <string>

#include "report/report.hpp"

namespace stackpin {

/// The result of `doctor`, in Prometheus's text format.
std::string format_metrics(const Report& report, bool is_passive);

}  // namespace stackpin
