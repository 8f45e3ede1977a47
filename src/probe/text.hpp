#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace stackpin::probe {

using Strings = std::vector<std::string>;

/// Joins text and whole numbers.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<typename Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

std::string fixed(double value, int decimals);
std::string hex(std::uint64_t value, int digits);

/// "64 KiB", "512 MiB", "79.2 GiB".
std::string binary_size(std::uint64_t bytes);

/// "1 GPU", "2 GPUs".
std::string count_of(std::uint64_t count, std::string_view noun);

bool contains(std::string_view text, std::string_view part);

/// Splits at each separator, and keeps empty pieces.
Strings split(std::string_view text, char separator);

std::string join(const Strings& parts, std::string_view separator);

/// The value that most of the `others` have, where at least as many have it as have `own`.
/// Otherwise `own`.
std::string usual_among(const Strings& others, const std::string& own);

/// What follows the first `marker`. Empty when there is none.
std::string_view after(std::string_view text, std::string_view marker);

/// The number that `text` starts with.
std::optional<std::uint64_t> leading_number(std::string_view text, int base = 10);

}  // namespace stackpin::probe
