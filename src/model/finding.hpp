#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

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
  /// Also for `lock`: the sonames and tools that would mend it, if the system had them all.
  std::vector<std::string> system_needs;
  /// It holds only where an NVIDIA GPU is to be used, and the audit drops it elsewhere.
  bool only_on_gpu = false;

  bool operator==(const Finding&) const = default;
};

inline bool has_error(const std::vector<Finding>& findings) {
  return std::ranges::find(findings, Severity::error, &Finding::severity) != findings.end();
}

inline const char* name_of(Severity severity) {
  if (severity == Severity::error) {
    return "error";
  }
  return severity == Severity::warning ? "warning" : "note";
}

}  // namespace stackpin
