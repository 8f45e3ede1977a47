#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace stackpin {

enum class CheckStatus : std::uint8_t { pass, fail, skip };

/// The result of one smoke test.
struct Check {
  std::string name;
  CheckStatus status = CheckStatus::fail;
  /// The device that really ran it. Empty when none did.
  std::string device;
  double seconds = 0;
  std::string detail;
  /// The paths of the GPU libraries that its process had mapped.
  std::vector<std::string> libraries;
  /// Figures by a name that ends in their unit, such as "save_seconds".
  std::map<std::string, double> measurements;
};

inline const char* name_of(CheckStatus status) {
  if (status == CheckStatus::pass) {
    return "pass";
  }
  return status == CheckStatus::skip ? "skip" : "fail";
}

}  // namespace stackpin
