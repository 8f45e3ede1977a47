#pragma once

#include <vector>

#include "formats/stack_source.hpp"
#include "model/finding.hpp"
#include "resolve/locker.hpp"
#include "util/error.hpp"

namespace stackpin {

class EarlierLocks;

struct LockUpdate {
  LockFile lock;
  /// How the pins moved, when there was a lock before.
  Strings changes;
};

/// Locks a stack, or cells of one matrix. Cells that ask for the same packages are solved once.
class Locker {
 public:
  explicit Locker(LockOptions options) : m_options(std::move(options)) {}

  /// Writes nothing.
  LockUpdate lock(const StackSource& source, const Context& context);

  /// matching_lock() or, where there is no lock, a new one, which is staged.
  LockFile lock_if_missing(const StackSource& source, const Context& context);

  /// Adds a lock to those that save() will write.
  void stage(const StackSource& source, const LockFile& lock);

  /// Takes back what was staged for it.
  void unstage(const StackSource& source) { m_unsaved.erase(source.cell.name); }

  /// Writes what has been staged, if anything. Gives whether the file changed.
  bool save();

 private:
  /// Digests of the settings that bear on the pins, and of the lock that it starts from.
  using SolutionKey = std::pair<std::string, std::string>;

  struct Solution {
    LockFile lock;
    std::vector<Finding> findings;
    std::optional<Error> failure;
  };

  [[nodiscard]] Solution solve(const StackSource& source, const std::optional<LockFile>& previous,
                               const Context& context) const;

  LockOptions m_options;
  std::chrono::system_clock::time_point m_start = std::chrono::system_clock::now();
  std::map<SolutionKey, Solution> m_solutions;
  std::shared_ptr<LockStore> m_store;
  std::shared_ptr<EarlierLocks> m_earlier;
  CellLocks m_unsaved;
};

/// The options, with what make_lock() needs to know of the stack's parent.
LockOptions with_parent(LockOptions options, const StackSource& source);

enum class AbsentFile : std::uint8_t { is_an_error, is_unchanged };

/// A sentence for each file or folder below `root` that is no longer what was locked.
Strings changed_local_files(const Lock& lock, const fs::path& root, AbsentFile absent);

/// An error finding for each way in which `lock` is not the stack's, or is missing. Offline.
std::vector<Finding> check_lock(const StackSource& source, const std::optional<LockFile>& lock);

/// Adds a warning if the lock's wheels were never read, so that nothing says they will run.
void note_if_unaudited(const StackSource& source, const LockFile& lock,
                       std::vector<Finding>& findings);

/// The lock for other commands to work from. One that is missing, or no longer matches the stack
/// file, is refused, since pins move only when someone runs `lock`.
LockFile matching_lock(const StackSource& source);

/// The same, but a missing lock is made and written.
LockFile current_lock(const StackSource& source, const Context& context);

}  // namespace stackpin
