#include "model/wheel_choice.hpp"

#include <algorithm>
#include <utility>

#include "python/wheel_name.hpp"

namespace stackpin {
namespace {

std::optional<int> number_after(std::string_view text, std::string_view prefix) {
  const auto number =
      text.starts_with(prefix) ? parse_unsigned(text.substr(prefix.size())) : std::nullopt;
  return number && *number < 1000 ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

std::optional<int> rank_python(const std::string& python_tag, const std::string& abi_tag,
                               int minor) {
  // Doubled, to leave room for the tags that come just after the exact version.
  constexpr int tier = 2000;
  if (const auto built_for = number_after(python_tag, "cp3"); built_for && *built_for <= minor) {
    if (abi_tag == "abi3") {
      return tier + (2 * *built_for);
    }
    if (*built_for == minor && abi_tag == python_tag) {
      return 2 * tier;
    }
    if (*built_for == minor && abi_tag == "none") {
      return tier + (2 * minor) - 1;
    }
  }
  if (abi_tag != "none") {
    return std::nullopt;
  }
  if (python_tag == "py3") {
    return (2 * minor) - 1;
  }
  const auto written_for = number_after(python_tag, "py3");
  return written_for && *written_for <= minor ? std::optional(2 * *written_for) : std::nullopt;
}

std::optional<int> rank_platform(std::string_view tag, const Interpreter& interpreter) {
  if (tag == "any") {
    return -1;
  }
  const std::string suffix = "_" + std::string(interpreter.platform.machine);
  if (!tag.ends_with(suffix)) {
    return std::nullopt;
  }
  tag.remove_suffix(suffix.size());
  static const std::map<std::string_view, int> older_names = {
      {"linux", 0}, {"manylinux1", 5}, {"manylinux2010", 12}, {"manylinux2014", 17}};
  const auto glibc =
      older_names.contains(tag) ? older_names.at(tag) : number_after(tag, "manylinux_2_");
  return glibc && std::cmp_less_equal(*glibc, interpreter.glibc.part(1)) ? glibc : std::nullopt;
}

}  // namespace

Interpreter Interpreter::of(const Lock& lock) {
  return {lock.python_version(), lock.stack.platform, lock.glibc};
}

std::optional<WheelRank> rank_wheel(std::string_view file_name, const Interpreter& interpreter) {
  const auto wheel = WheelName::parse(file_name);
  if (!wheel) {
    return std::nullopt;
  }
  std::optional<int> python;
  for (const std::string& python_tag : wheel->python_tags) {
    for (const std::string& abi_tag : wheel->abi_tags) {
      python = std::max(
          python, rank_python(python_tag, abi_tag, static_cast<int>(interpreter.python.part(1))));
    }
  }
  std::optional<int> platform;
  for (const std::string& tag : wheel->platform_tags) {
    platform = std::max(platform, rank_platform(tag, interpreter));
  }
  if (!python || !platform) {
    return std::nullopt;
  }
  // Any wheel for this platform comes before one for every platform.
  return WheelRank(*platform < 0 ? *python - 10'000 : *python, *platform,
                   Version::parse_prefix(wheel->build).value_or(Version()).part(0));
}

}  // namespace stackpin
