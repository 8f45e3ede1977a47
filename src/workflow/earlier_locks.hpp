#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "formats/stack_source.hpp"

namespace stackpin {

/// The stack without what has no bearing on its pins.
Stack resolver_inputs(Stack stack);

/// The packages that any platform of a lock pins.
class PinnedNames {
 public:
  void add(const LockFile& file);

  /// `package` is as the user spelt it.
  [[nodiscard]] bool contains(const std::string& package) const;

 private:
  std::set<std::string> m_wheels;
  std::set<std::string> m_conda;
};

/// What a lock file has for each cell to start from. It is indexed once, so that no cell has to
/// look at all the others. The store must not be saved while this is in use.
class EarlierLocks {
 public:
  explicit EarlierLocks(std::shared_ptr<LockStore> store);

  /// A cell's own lock or, if it was renamed, that of the most similar cell that is gone.
  [[nodiscard]] std::optional<LockFile> former(const StackSource& source);

  /// A new cell starts from the lock of one that asks the same, or else from the wheels of one with
  /// its Python and packages.
  [[nodiscard]] std::optional<LockFile> sibling(const StackSource& source) const;

  [[nodiscard]] const PinnedNames& pinned() const { return m_pinned; }

 private:
  /// Owns the locks below.
  std::shared_ptr<LockStore> m_store;
  /// Each holds the first cell with that key.
  std::map<std::string, const LockFile*> m_by_inputs;
  std::map<std::pair<Version, Strings>, const LockFile*> m_by_packages;
  /// The cells that the stack file no longer has, one for each set of resolver inputs.
  std::vector<std::pair<Stack, const LockFile*>> m_gone;
  /// The most similar of those, by the digest of a cell's resolver inputs.
  std::map<std::string, const LockFile*> m_nearest_gone;
  PinnedNames m_pinned;
};

}  // namespace stackpin
