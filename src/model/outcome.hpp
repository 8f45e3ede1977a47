#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "hardware/target.hpp"

namespace stackpin {

enum class Severity : std::uint8_t { error, warning, note };

/// Something that is true of a stack, and that its user should know.
struct Finding {
  std::string code;
  Severity severity = Severity::error;
  /// Empty when it concerns no one package.
  std::string package;
  std::string message;
  std::string hint;

  /// For `lock`, which looks for a set without the finding: the wheel will never do, whatever is
  /// beside it; or else requirements, any one of which might mend it, the best first.
  bool wheel_at_fault = false;
  std::vector<std::string> remedies;

  bool operator==(const Finding&) const = default;
};

/// How a package runs on a GPU, from best to worst.
enum class Support : std::uint8_t { native, jit, partial, unknown, none };

/// Packages with GPU code, by GPU.
struct Grid {
  struct Row {
    std::string package;
    std::string version;
    std::vector<Support> cells;
  };

  std::vector<Gpu> gpus;
  std::vector<Row> rows;
};

/// Counts by library, by where in it the code lies, and by architecture.
using ArchitectureCounts =
    std::map<std::string, std::map<std::string, std::map<std::string, std::size_t>>>;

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

inline const char* name_of(Severity severity) {
  if (severity == Severity::error) {
    return "error";
  }
  return severity == Severity::warning ? "warning" : "note";
}

inline const char* name_of(Support support) {
  constexpr std::array names = {"native", "jit", "partial", "unknown", "none"};
  return names.at(static_cast<std::size_t>(support));
}

inline const char* name_of(CheckStatus status) {
  if (status == CheckStatus::pass) {
    return "pass";
  }
  return status == CheckStatus::skip ? "skip" : "fail";
}

}  // namespace stackpin
