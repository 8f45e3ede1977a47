#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "archive/path_pattern.hpp"

namespace stackpin {

/// The patterns of a .dockerignore file, with Docker's meaning. Paths start at the file's folder.
class IgnoreRules {
 public:
  /// Throws for a line that Docker refuses.
  explicit IgnoreRules(std::string_view text);

  /// The last pattern that matches the path, or a folder above it, decides.
  [[nodiscard]] bool ignores(const std::string& path) const;

  /// Whether an exception might bring back something below an ignored folder.
  [[nodiscard]] bool may_except_below(const std::string& folder) const;

 private:
  struct Rule {
    PathPattern pattern;
    bool is_exception;
  };

  std::vector<Rule> m_rules;
};

}  // namespace stackpin
