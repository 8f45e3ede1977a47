#include "python/wheel_name.hpp"

#include <algorithm>

#include "python/requirement.hpp"

namespace stackpin {

std::optional<WheelName> WheelName::parse(std::string_view file_name) {
  if (!file_name.ends_with(".whl") || !is_word(file_name, "._-+!")) {
    return std::nullopt;
  }
  const Strings parts = split(file_name.substr(0, file_name.size() - 4), '-');
  if (parts.size() < 5 || parts.size() > 6 || std::ranges::any_of(parts, &std::string::empty)) {
    return std::nullopt;
  }
  const std::size_t tags = parts.size() - 3;
  return WheelName{.name = normalize_name(parts[0]),
                   .version = parts[1],
                   .build = tags == 3 ? parts[2] : "",
                   .python_tags = split(parts[tags], '.'),
                   .abi_tags = split(parts[tags + 1], '.'),
                   .platform_tags = split(parts[tags + 2], '.')};
}

}  // namespace stackpin
