#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "model/lock.hpp"
#include "resolve/candidates.hpp"
#include "resolve/search.hpp"
#include "util/timings.hpp"

namespace stackpin {

struct LockOptions {
  /// Lets every pin move, the base's included.
  bool upgrade = false;
  /// Lets the base image, and its Debian packages, move.
  bool upgrade_system = false;
  /// Lets these move.
  Strings upgrade_packages;
  /// YYYY-MM-DD. Files uploaded after that day, in UTC, are ignored.
  std::optional<std::string> as_of;
  /// Takes uv's answer as it is, and downloads no wheel.
  bool no_audit = false;
  bool no_dependencies = false;
  /// A base image that is not pinned yet stays so.
  bool leave_base_unread = false;
  /// Takes the Debian and conda packages that a run since this time found for the same request.
  std::optional<std::chrono::system_clock::time_point> reuse_pins_since;
  std::shared_ptr<ResolutionCache> resolutions = std::make_shared<ResolutionCache>();
  /// Otherwise only the wheels of an index are taken.
  bool builds_sources = true;
  /// For a stack that extends another.
  std::optional<LockFile> parent;
  /// Passes over the sets in which this finds an error. May be empty.
  SetTrial trial;
};

/// Pins a stack. What `previous` pinned stays, unless the stack, its target or the options move it.
/// The findings say what was passed over, and what remains to be said of the result.
LockFile make_lock(const Stack& stack, const std::optional<LockFile>& previous,
                   const LockOptions& options, const Context& context);

}  // namespace stackpin
