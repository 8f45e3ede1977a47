#pragma once

#include "binary/package_facts.hpp"
#include "model/lock_diff.hpp"
#include "model/lock_file.hpp"
#include "resolve/parent_image.hpp"

// What `extends` means for a lock.

namespace stackpin {

/// The pins that an application may not move.
struct HeldPins {
  PackageVersions versions;
  /// What a parent stack asks for.
  Strings requirements;
  /// All that an image has, overridden or not. Those that are held need no wheel.
  std::vector<PackageFacts> installed;
};

/// Holds the pins of one platform's parent while an application is locked, and records it.
class Inheritance {
 public:
  /// `parent` is the whole lock of a parent stack, if there is one.
  Inheritance(const Stack& stack, const std::optional<LockFile>& parent);

  /// The application's own pins, with the parent's in their place.
  [[nodiscard]] Lock with_parent(const Lock& kept) const;

  /// Call this once `lock` has its base.
  void hold(Lock& lock, const Context& context);

  /// None unless the parent is a stack.
  [[nodiscard]] const std::optional<Lock>& parent() const { return m_parent; }

  [[nodiscard]] const HeldPins& held() const { return m_held; }

  /// Call this once `lock` has its wheels.
  void record(Lock& lock, std::vector<Finding>& findings) const;

 private:
  void refuse_moved_files(const Lock& lock, const Lock& parent) const;

  const Stack& m_stack;
  std::optional<Lock> m_parent;
  std::string m_digest;
  std::optional<ParentImage> m_image;
  HeldPins m_held;
};

/// check_set() of both together, less what the image's own packages are at fault for alone.
LockAudit check_set_over(const std::vector<PackageFacts>& installed,
                         std::vector<PackageFacts> added, const Lock& lock, const Cache& cache);

/// Throws an Error for pins of the parent that would have to move. `to` is empty where not known.
[[noreturn]] void refuse_moves(const Stack& stack, const std::vector<PinChange>& moves,
                               const std::string& cause);

}  // namespace stackpin
