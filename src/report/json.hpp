#pragma once

#include <string>

#include "report/report.hpp"

namespace stackpin {

/// One object, always valid UTF-8.
std::string format_json(const Report& report);

}  // namespace stackpin
