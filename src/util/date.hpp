#pragma once

#include <ctime>
#include <string>
#include <string_view>

namespace stackpin {

/// "2025-01-31T23:59:59Z" for "2025-01-31". Throws for any other form, or a day that never was.
std::string end_of_day(std::string_view date);

/// A time in UTC, by strftime()'s `format`.
std::string format_time(std::time_t time, const char* format = "%Y-%m-%dT%H:%M:%SZ");

}  // namespace stackpin
