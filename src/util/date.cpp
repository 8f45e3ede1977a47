#include "util/date.hpp"

#include <fmt/core.h>

#include <chrono>

#include "util/error.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

bool is_date(std::string_view text) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-') {
    return false;
  }
  const auto number = [&](std::size_t start, std::size_t digits) {
    return static_cast<std::uint16_t>(parse_unsigned(text.substr(start, digits)).value_or(0));
  };
  return number(0, 4) > 0 && (std::chrono::year(number(0, 4)) / number(5, 2) / number(8, 2)).ok();
}

}  // namespace

std::string end_of_day(std::string_view date) {
  if (!is_date(date)) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not a date", date), "write it as YYYY-MM-DD");
  }
  return fmt::format("{}T23:59:59Z", date);
}

std::string format_time(std::time_t time, const char* format) {
  std::tm utc = {};
  gmtime_r(&time, &utc);
  std::string text(64, '\0');
  text.resize(std::strftime(text.data(), text.size(), format, &utc));
  return text;
}

}  // namespace stackpin
