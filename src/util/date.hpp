#pragma once

#include <string>
#include <string_view>

namespace stackpin {

/// "2025-01-31T23:59:59Z" for "2025-01-31". Throws for any other form, or a day that never was.
std::string end_of_day(std::string_view date);

}  // namespace stackpin
