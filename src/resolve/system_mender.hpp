#pragma once

#include <functional>
#include <map>
#include <optional>

#include "context/context.hpp"
#include "model/lock.hpp"
#include "native/pin_cache.hpp"

namespace stackpin {

/// Adds to a bootstrapped base the Debian packages that the wheels need.
class SystemMender {
 public:
  /// `bare` has no additions. Where `kept` has the same ones as are needed, its versions stay. What
  /// a `parent` has added is always there, so that the two share their base.
  SystemMender(const Lock& bare, const Lock& kept, const std::optional<Lock>& parent,
               std::optional<NativePinCache::Time> reuse_since, const Context& context);

  /// The bare lock, with the additions that its findings ask for, and its audit with them.
  Lock mend(const std::function<LockAudit(const Lock&)>& audit);

  /// The bare lock, with the additions that `previous` has.
  Lock repeat(const Lock& previous);

  /// What mend() would give for the wheels of `previous`, if its audit still holds.
  std::optional<Lock> without_new_audit(const Lock& previous);

 private:
  [[nodiscard]] bool may_add() const;
  Lock with(SystemAdditions::Reasons wanted);
  const DebianPackages& list_with(const Strings& packages);

  const Lock& m_bare;
  const Lock& m_kept;
  SystemAdditions::Reasons m_inherited;
  std::optional<NativePinCache::Time> m_reuse_since;
  const Context& m_context;
  /// Every package of the base, by the portable names of those that were added.
  std::map<Strings, DebianPackages> m_listings;
};

/// A note for each wheel that Debian packages were added for.
std::vector<Finding> describe_additions(const Lock& lock);

}  // namespace stackpin
