#pragma once

#include <string>
#include <string_view>

#include "model/finding.hpp"

namespace stackpin {

/// A finding that the stack's author has looked at, and accepts.
struct Waiver {
  std::string code;
  /// Empty for every package.
  std::string package;
  std::string reason;

  [[nodiscard]] bool covers(const Finding& finding) const {
    return finding.code == code && (package.empty() || package == finding.package);
  }

  /// Makes a note of a finding that it covers.
  void excuse(Finding& finding) const {
    finding.severity = Severity::note;
    finding.hint = "waived: " + reason;
  }

  bool operator==(const Waiver&) const = default;
};

/// Throws an Error, with the nearest spelling, unless data/findings.toml lets this code be waived.
std::string parse_waivable_code(std::string_view text);

}  // namespace stackpin
