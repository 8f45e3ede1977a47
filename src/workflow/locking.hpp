#pragma once

#include <vector>

#include "formats/stack_source.hpp"
#include "model/outcome.hpp"
#include "resolve/locker.hpp"
#include "util/error.hpp"

namespace stackpin {

class EarlierLocks;

struct LockUpdate {
  Lock lock;
  /// How the pins moved, when there was a lock before.
  Strings changes;
};

/// Locks a stack, or cells of one matrix. Cells that ask for the same packages are solved once.
class Locker {
 public:
  explicit Locker(LockOptions options);

  /// Writes nothing.
  LockUpdate lock(const StackSource& source, Timings& timings, std::vector<Finding>& findings);

  /// Writes what lock() has given, if anything. Gives whether the file changed.
  bool save();

 private:
  struct Solution {
    Lock lock;
    std::vector<Finding> findings;
    std::optional<Error> failure;
  };

  [[nodiscard]] Solution solve(const StackSource& source, const std::optional<Lock>& previous,
                               Timings& timings) const;

  LockOptions m_options;
  std::chrono::system_clock::time_point m_start = std::chrono::system_clock::now();
  std::map<std::string, Solution> m_solutions;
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
std::vector<Finding> check_lock(const StackSource& source, const std::optional<Lock>& lock);

/// The lock for other commands to work from. A missing one is made, unless `frozen`. One that no
/// longer matches the stack file is refused, since pins move only when someone runs `lock`.
/// `findings` gets what there was to say of a lock that was made.
Lock current_lock(const StackSource& source, bool frozen, Timings& timings,
                  const std::string& engine = "", std::vector<Finding>* findings = nullptr);

}  // namespace stackpin
