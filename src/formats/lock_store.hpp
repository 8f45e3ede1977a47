#pragma once

#include <optional>
#include <set>

#include "formats/matrix_lock.hpp"

namespace stackpin {

/// The lock file of a stack file, which all its cells share.
class LockStore {
 public:
  /// `shipped` serves until there is a file at `path`. `cells` are those that the stack file has.
  LockStore(fs::path path, std::optional<std::string_view> shipped, std::string stack_name,
            std::set<std::string> cells);

  /// The path, or "the shipped lock of NAME".
  [[nodiscard]] std::string name() const;

  /// Read once. Empty where there is no lock.
  const CellLocks& locks();

  /// Cells that the file has, and the stack file no longer does.
  Strings stale_cells();

  /// Replaces these cells, and keeps what other runs have written for the rest. Gives whether the
  /// file changed.
  bool save(const CellLocks& updates);

 private:
  fs::path m_path;
  std::optional<std::string_view> m_shipped;
  std::string m_stack_name;
  std::set<std::string> m_cells;
  std::optional<CellLocks> m_locks;
};

}  // namespace stackpin
