#pragma once

#include <chrono>
#include <optional>

#include "context/context.hpp"
#include "model/lock.hpp"

namespace stackpin {

struct NativeOptions {
  /// Lets these conda packages move.
  Strings upgrade_packages;
  /// A base image that is not pinned yet stays so.
  bool leave_base_unread = false;
  /// Takes the Debian and conda packages that a run since this time found for the same request.
  std::optional<std::chrono::system_clock::time_point> reuse_since;
};

/// Pins all that is not a wheel: the base, its Debian packages, conda-forge's, and the fabric's
/// plug-in. Gives a lock with no wheels, and nothing added for them. What `to_keep` has of these
/// pins stays where it still fits.
///
/// A base whose registry gives no answer is left unpinned, and a finding says so, unless
/// `previous` pinned it: a pin is never lost for want of a network.
Lock pin_native_dependencies(const Stack& stack, const Lock& previous, const Lock& to_keep,
                             const NativeOptions& options, const Context& context);

}  // namespace stackpin
