#include "resolve/locker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "model/inheritance.hpp"
#include "native/native_pins.hpp"
#include "python/marker.hpp"
#include "python/python_version.hpp"
#include "python/requirement.hpp"
#include "resolve/typo_hints.hpp"
#include "util/console.hpp"
#include "util/date.hpp"
#include "util/error.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

void require_locked(const Strings& packages, const std::vector<Lock>& previous) {
  Strings names;
  for (const Lock& lock : previous) {
    std::ranges::transform(lock.packages, std::back_inserter(names), &LockedPackage::name);
    std::ranges::transform(lock.conda, std::back_inserter(names), &CondaPackage::name);
  }
  for (const std::string& package : packages) {
    if (!previous.at(0).versions().contains(normalize_name(package)) &&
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
    previous.added_system = {};
    previous.base.reset();
  }
  return options.upgrade ? Lock() : previous;
}

void note_what_had_no_effect(const Lock& lock, std::vector<Finding>& findings) {
  const Stack& stack = lock.stack;
  const PackageVersions versions = lock.versions();
  const auto applies = [&](const Requirement& requirement) {
    return reduce_marker(requirement.marker,
                         {lock.python_version(), std::string(stack.platform.machine)})
        .has_value();
  };
  for (const std::string& text : stack.packages) {
    const Requirement wanted = Requirement::parse(text);
    const auto locked = versions.find(wanted.name);
    const auto replacement =
        std::ranges::find(stack.dependency_overrides, wanted.name,
                          [](const std::string& each) { return Requirement::parse(each).name; });
    if (replacement != stack.dependency_overrides.end() && applies(wanted) &&
        (locked == versions.end() || !satisfies_exactly(locked->second, wanted.specifiers))) {
      findings.push_back({"not-kept", Severity::warning, wanted.name,
                          fmt::format("'{}' does not hold, since the override '{}' takes its place",
                                      text, *replacement),
                          "remove one of the two"});
    } else if (locked == versions.end()) {
      findings.push_back({"marker-is-false", Severity::note, "",
                          fmt::format("'{}' does not apply to this stack", text)});
    }
  }
  for (const auto& [name, settings] : stack.sources) {
    const LockedPackage* package = lock.find(name);
    if (settings.shapes_the_build() && (package == nullptr || !package->source)) {
      warn(fmt::format(
          "[source.{}] has settings for a build, but {}", name,
          package == nullptr ? "the lock has no such package" : "a wheel of it was taken"));
    }
  }
}

/// So that a lock changes only when a file does.
void keep_snapshots(const Lock& before, Lock& lock) {
  for (auto& [name, package] : lock.system) {
    if (const auto old = before.system.find(name);
        old != before.system.end() && old->second == package) {
      package.snapshot = old->second.snapshot;
    }
  }
}

void note_if_files_are_unpinned(const Lock& lock, std::vector<Finding>& findings) {
  if (lock.stack.bootstrap_suite() && with_files(lock.system).empty()) {
    findings.push_back({"base-not-pinned", Severity::note, "",
                        "the Debian packages are pinned by version alone, so they last only until "
                        "the mirror moves on",
                        lock.parent ? "lock its parent with --upgrade-system"
                                    : "`stackpin lock STACK --upgrade-system` pins their files"});
  }
}

Lock lock_platform(const Stack& stack, const Lock& before, const LockOptions& options,
                   const Context& context) {
  const auto as_of = options.as_of ? std::optional(end_of_day(*options.as_of)) : std::nullopt;
  Inheritance inheritance(stack, options.parent);
  const Lock kept = inheritance.with_parent(pins_to_keep(before, options));
  Lock lock = pin_native_dependencies(
      stack, before, kept,
      {options.upgrade_packages, options.leave_base_unread, options.reuse_pins_since}, context);
  inheritance.hold(lock, context);
  for (const std::string& package : options.upgrade_packages) {
    if (inheritance.held().versions.contains(normalize_name(package))) {
      throw Error(Exit::bad_input, fmt::format("{} is pinned by {}", package, stack.extends),
                  "upgrade it there, or list it under `override`");
    }
  }

  const Interpreter interpreter = Interpreter::of(lock);
  say(fmt::format("resolving {} for Python {} on {} with glibc {}", stack.name,
                  interpreter.python.str(), stack.platform.name, lock.glibc.str()));
  const UvRequest request = {.interpreter = interpreter,
                             .with_dependencies = !options.no_dependencies,
                             .with_prereleases = stack.mode == Mode::nightly,
                             .refresh = options.upgrade || !options.upgrade_packages.empty(),
                             .as_of = as_of,
                             .cache = options.resolutions};
  SystemMender mender(lock, kept, inheritance.parent(), options.reuse_pins_since, context);
  // The same search with the sources left unbuilt tells what to build them against.
  const SettleVersions settle = [&](const Strings& frameworks) {
    Lock wider = lock;
    add_sorted(wider.stack.packages, frameworks);
    Candidates unbuilt(wider, kept, inheritance.held(), request, {}, context);
    std::vector<Finding> findings;
    const auto keep_findings = [&](bool has_failed) {
      std::ranges::copy_if(
          findings, std::back_inserter(context.findings),
          [&](const Finding& finding) { return has_failed || finding.code == "passed-over"; });
    };
    try {
      PackageVersions versions =
          versions_of(options.no_audit ? unbuilt.resolve({}, {})
                                       : choose_for_target(wider, before, unbuilt, mender, {},
                                                           context.with_findings(findings))
                                             .packages);
      keep_findings(false);
      std::erase_if(versions, [](const auto& pin) { return pin.second.empty(); });
      return versions;
    } catch (const Error&) {
      keep_findings(true);
      throw;
    }
  };
  Candidates candidates(lock, kept, inheritance.held(), request,
                        options.builds_sources ? settle : SettleVersions(), context);
  if (options.no_audit) {
    std::vector<LockedPackage> wheels = candidates.resolve({}, {});
    lock = mender.repeat(before);
    lock.packages = std::move(wheels);
  } else {
    const SetTrial trial = [&](Lock set) {
      std::vector<Finding> said_later;
      inheritance.record(set, said_later);
      return options.trial(set);
    };
    lock = choose_for_target(lock, before, candidates, mender, options.trial ? trial : SetTrial(),
                             context);
  }
  std::ranges::copy(candidates.skipped(), std::back_inserter(context.findings));
  std::ranges::copy(describe_additions(lock), std::back_inserter(context.findings));
  keep_snapshots(before, lock);
  inheritance.record(lock, context.findings);
  std::ranges::for_each(candidates.warnings(), warn);
  std::ranges::for_each(unused_build_indexes(lock), warn);
  note_what_had_no_effect(lock, context.findings);
  note_if_files_are_unpinned(lock, context.findings);
  return lock;
}

}  // namespace

LockFile make_lock(const Stack& stack, const std::optional<LockFile>& previous,
                   const LockOptions& options, const Context& context) {
  const LockFile before = previous.value_or(LockFile{.platforms = {Lock()}});
  require_locked(options.upgrade_packages, before.platforms);
  std::vector<Platform> platforms = stack.more_platforms;
  platforms.insert(platforms.begin(), stack.platform);

  LockFile file = {stack};
  for (const Platform& platform : platforms) {
    const Lock* own = before.find(platform);
    // A new platform starts from the first one's versions.
    const Lock& first = file.platforms.empty() ? before.first() : file.first();
    try {
      file.platforms.push_back(lock_platform(stack.for_platform(platform),
                                             own != nullptr ? *own : first, options, context));
    } catch (const Error& error) {
      throw with_typo_hint(
          stack.more_platforms.empty() ? error : error.at(std::string(platform.name)), stack);
    }
  }
  return file;
}

}  // namespace stackpin
