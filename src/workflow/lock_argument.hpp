#pragma once

#include <string>
#include <vector>

#include "formats/matrix_lock.hpp"

namespace stackpin {

/// The locks that an argument of `diff` or `bisect` names.
struct LockArgument {
  std::string name;
  /// Where the lock is, or would be, in the working tree.
  fs::path path;
  /// A cell that was chosen with #CELL has no name. Empty if a git revision has no such file.
  CellLocks cells;

  /// Reads a lock file, a stack, a shipped stack, or REVISION:PATH from git. That path starts at
  /// the current folder. It uses no network. A stack that has left its lock behind is a finding.
  static LockArgument read(const std::string& argument, std::vector<Finding>& findings);

  /// Throws an Error with the nearest name.
  [[nodiscard]] const LockFile& cell(const std::string& wanted) const;

  /// Throws if there are no cells.
  void require_present() const;
};

/// None if the revision has no such file.
std::optional<std::string> read_from_git(const std::string& revision, const fs::path& path);

}  // namespace stackpin
