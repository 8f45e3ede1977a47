#pragma once

#include <optional>
#include <string_view>
#include <tuple>

#include "model/lock.hpp"

namespace stackpin {

/// The Python, processor and C library that wheels are chosen for.
struct Interpreter {
  /// With its patch number, where that is known.
  Version python;
  Platform platform;
  Version glibc;

  static Interpreter of(const Lock& lock);
};

/// Higher is better: by Python and ABI, then platform, then build number.
using WheelRank = std::tuple<int, int, std::uint64_t>;

/// How well a wheel fits, in the order that pip and uv prefer. Nothing if it does not.
std::optional<WheelRank> rank_wheel(std::string_view file_name, const Interpreter& interpreter);

}  // namespace stackpin
