#include "probe/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>

namespace stackpin::probe {

std::string fixed(double value, int decimals) {
  std::array<char, 400> text = {};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, value);
  return text.data();
}

std::string hex(std::uint64_t value, int digits) {
  std::array<char, 20> text = {};
  std::snprintf(text.data(), text.size(), "%0*" PRIx64, digits, value);
  return text.data();
}

std::string binary_size(std::uint64_t bytes) {
  if (bytes < 1U << 20U) {
    return cat(bytes >> 10U, " KiB");
  }
  const double mebibytes = static_cast<double>(bytes) / (1U << 20U);
  return mebibytes < 1024 ? fixed(mebibytes, 0) + " MiB" : fixed(mebibytes / 1024, 1) + " GiB";
}

std::string count_of(std::uint64_t count, std::string_view noun) {
  return cat(count, " ", noun, count == 1 ? "" : "s");
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

Strings split(std::string_view text, char separator) {
  Strings pieces(1);
  for (const char c : text) {
    if (c == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += c;
    }
  }
  return pieces;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string text;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    text += cat(i == 0 ? "" : separator, parts[i]);
  }
  return text;
}

std::string usual_among(const Strings& others, const std::string& own) {
  std::string usual = own;
  std::ptrdiff_t most = std::ranges::count(others, own) + 1;
  for (const std::string& other : others) {
    if (const auto count = std::ranges::count(others, other); other != own && count >= most) {
      usual = other;
      most = count;
    }
  }
  return usual;
}

std::string_view after(std::string_view text, std::string_view marker) {
  const std::size_t place = text.find(marker);
  return place == std::string_view::npos ? "" : text.substr(place + marker.size());
}

std::optional<std::uint64_t> leading_number(std::string_view text, int base) {
  std::uint64_t number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

}  // namespace stackpin::probe
