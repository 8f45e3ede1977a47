#include "resolve/locker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "python/requirement.hpp"
#include "resolve/search.hpp"
#include "resolve/slips.hpp"
#include "util/console.hpp"
#include "util/error.hpp"

#include "resolve/foundation.hpp"
#include "resolve/foundation_memo.hpp"
#include "util/date.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

void require_locked(const Strings& packages, const Lock& previous) {
  Strings names;
  for (const Lock& lock : previous.by_platform()) {
    std::ranges::transform(lock.packages, std::back_inserter(names), &LockedPackage::name);
    std::ranges::transform(lock.conda, std::back_inserter(names), &CondaPackage::name);
  }
  for (const std::string& package : packages) {
    if (!previous.versions().contains(normalize_name(package)) &&
        std::ranges::none_of(names, [&](const std::string& name) {
          return name == package || name == normalize_name(package);
        })) {
      throw Error(Exit::bad_input, fmt::format("the lock has no package named '{}'", package),
                  suggest(normalize_name(package), names,
                          "give a name alone; versions belong in the stack file"));
    }
  }
}

/// The pins of `previous` that are to stay.
Lock pins_to_keep(Lock previous, const LockOptions& options) {
  for (const std::string& package : options.upgrade_packages) {
    std::erase_if(previous.packages,
                  [&](const LockedPackage& pin) { return pin.name == normalize_name(package); });
  }
  if (options.upgrade_system) {
    previous.system.clear();
    previous.base.reset();
  }
  return options.upgrade ? Lock() : previous;
}

Lock lock_platform(const Stack& stack, const Lock& before, const LockOptions& options,
                   Timings& timings, std::vector<Finding>& findings) {
  const auto as_of = options.as_of ? std::optional(end_of_day(*options.as_of)) : std::nullopt;
  Inheritance inheritance(stack, options.parent);
  const Lock kept = inheritance.with_parent(pins_to_keep(before, options));
  Lock lock = {.stack = stack};

  const FoundationMemo memo(stack, kept, options.reuse_answers_since);
  // A pin is never lost for want of a network.
  pin_foundation(lock, memo.starting_point(), options,
                 !before.base || before.stack.base != stack.base, timings, findings);
  memo.remember(lock);

  inheritance.hold(lock, options.read_parent_image);
  for (const std::string& package : options.upgrade_packages) {
    if (inheritance.held().versions.contains(normalize_name(package))) {
      throw Error(Exit::bad_input, fmt::format("{} is pinned by {}", package, stack.extends),
                  "upgrade it there, or list it under `override`");
    }
  }

  const Interpreter interpreter = Interpreter::of(lock);
  say(fmt::format("resolving {} for Python {} on {} with glibc {}", stack.name,
                  interpreter.python.str(), stack.platform.name, lock.glibc.str()));
  Candidates candidates(lock, kept, inheritance.held(),
                        {.interpreter = interpreter,
                         .with_dependencies = !options.no_dependencies,
                         .with_prereleases = stack.mode == Mode::nightly,
                         .refresh = options.upgrade || !options.upgrade_packages.empty(),
                         .as_of = as_of,
                         .answers = options.uv_answers},
                        options.make_wheel, timings);
  if (options.no_audit) {
    lock.packages = candidates.resolve({}, {});
  } else {
    choose_for_target(lock, before, candidates, timings, findings);
  }
  inheritance.record(lock, findings);
  std::ranges::for_each(candidates.warnings(), warn);
  std::ranges::for_each(unused_build_indexes(lock), warn);
  const PackageVersions versions = lock.versions();
  for (const std::string& text : stack.packages) {
    if (!versions.contains(Requirement::parse(text).name)) {
      findings.push_back({"marker-is-false", Severity::note, "",
                          fmt::format("'{}' does not apply to this stack", text)});
    }
  }
  return lock;
}

}  // namespace

Lock make_lock(const Stack& stack, const std::optional<Lock>& previous, const LockOptions& options,
               Timings& timings, std::vector<Finding>& findings) {
  require_locked(options.upgrade_packages, previous.value_or(Lock()));
  std::vector<Lock> before = previous.value_or(Lock()).by_platform();
  const auto lock_for = [&](const Platform& platform, const Lock& otherwise) {
    const auto own =
        std::ranges::find(before, platform, [](const Lock& lock) { return lock.stack.platform; });
    try {
      return lock_platform(stack.for_platform(platform), own != before.end() ? *own : otherwise,
                           options, timings, findings);
    } catch (const Error& error) {
      throw with_likely_slip(
          stack.more_platforms.empty() ? error : error.at(std::string(platform.name)), stack);
    }
  };
  Lock lock = lock_for(stack.platform, before[0]);
  std::vector<Lock> others;
  others.reserve(stack.more_platforms.size());
  // A new platform starts from the first one's versions.
  for (const Platform& platform : stack.more_platforms) {
    others.push_back(lock_for(platform, lock));
  }
  lock.stack = stack;
  lock.others = std::move(others);
  return lock;
}

}  // namespace stackpin
