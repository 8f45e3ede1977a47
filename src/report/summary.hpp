#pragma once

#include <string>

#include "report/report.hpp"

namespace stackpin {

/// The result in words for people, without the findings and the checks.
std::string summary_of(const Report& report);

}  // namespace stackpin
