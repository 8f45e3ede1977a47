#include "workflow/locking.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "fetch/source_tree.hpp"
#include "formats/lock_format.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/temporary.hpp"
#include "workflow/earlier_locks.hpp"

namespace stackpin {

namespace {

Strings changed_pins(const Lock& before, const Lock& now) {
  Strings changes = describe_changes(before.versions(), now.versions());
  for (const LockedPackage& package : now.packages) {
    const LockedPackage* old = before.find(package.name);
    if (old != nullptr && old->source && package.source &&
        old->source->pin != package.source->pin) {
      changes.push_back(fmt::format("{}'s source {:.12} -> {:.12}", package.name, old->source->pin,
                                    package.source->pin));
    } else if (old != nullptr && old->version == package.version && old->sha256 != package.sha256) {
      changes.push_back(
          fmt::format("{}'s wheel {:.12} -> {:.12}", package.name, old->sha256, package.sha256));
    }
  }
  if (before.fabric && now.fabric && before.fabric->sha256 != now.fabric->sha256) {
    changes.push_back(
        fmt::format("fabric_plugin {:.12} -> {:.12}", before.fabric->sha256, now.fabric->sha256));
  }
  if (before.base && now.base && before.base->id != now.base->id) {
    changes.push_back(fmt::format("base {:.19} -> {:.19}", before.base->id, now.base->id));
  }
  for (const std::string& change :
       describe_changes(before.conda_versions(), now.conda_versions())) {
    changes.push_back("conda: " + change);
  }
  for (const std::string& change :
       describe_changes(versions_of(before.system), versions_of(now.system))) {
    changes.push_back("system: " + change);
  }
  if (with_files(before.system).empty() && !before.system.empty() &&
      !with_files(now.system).empty()) {
    changes.emplace_back("system: now pinned by file and hash");
  }
  return changes;
}

Strings changes_between(const LockFile& previous, const LockFile& file) {
  if (previous.platforms.size() == 1 && file.platforms.size() == 1) {
    return changed_pins(previous.first(), file.first());
  }
  Strings changes;
  for (const Lock& before : previous.platforms) {
    const Lock* now = file.find(before.stack.platform);
    for (const std::string& change : now != nullptr ? changed_pins(before, *now) : Strings()) {
      changes.push_back(fmt::format("{}: {}", before.stack.platform.name, change));
    }
  }
  return changes;
}

std::string describe_absence(const StackSource& source) {
  if (source.store->locks().empty()) {
    return source.lock_name() + " does not exist";
  }
  return source.lock_name() +
         (source.cell.name.empty() ? " is the lock of a matrix" : " does not have this cell");
}

}  // namespace

LockOptions with_parent(LockOptions options, const StackSource& source) {
  if (source.parent) {
    options.parent = matching_lock(*source.parent);
  } else if (!source.stack.extends.empty()) {
    options.leave_base_unread = false;
  }
  return options;
}

Locker::Solution Locker::solve(const StackSource& source, const std::optional<LockFile>& previous,
                               const Context& context) const {
  LockOptions options = m_options;
  options.upgrade = options.upgrade || source.stack.mode != Mode::pinned;
  // A lone stack with no audit needs no cache, and so locks where none can be written.
  if (!source.cell.name.empty() || !options.no_audit) {
    options.reuse_pins_since =
        options.upgrade || options.upgrade_system ? m_start : m_start - std::chrono::hours(1);
  }
  if (!source.cell.name.empty()) {
    PinnedNames own;
    if (previous) {
      own.add(*previous);
    }
    // A package that only other cells have is no typo.
    std::erase_if(options.upgrade_packages, [&](const std::string& package) {
      return !own.contains(package) && m_earlier->pinned().contains(package);
    });
  }
  Solution solution;
  try {
    solution.lock = make_lock(source.stack, previous, with_parent(options, source),
                              context.with_findings(solution.findings));
  } catch (const Error& error) {
    solution.failure = error;
  }
  return solution;
}

LockUpdate Locker::lock(const StackSource& source, const Context& context) {
  if (!m_earlier) {
    m_earlier = std::make_shared<EarlierLocks>(source.store);
  }
  const std::optional<LockFile> former = m_earlier->former(source);
  const std::optional<LockFile> previous = former ? former : m_earlier->sibling(source);
  const SolutionKey key = {digest_of_settings(resolver_inputs(source.stack)),
                           previous ? digest_of_content(*previous) : ""};
  if (!m_solutions.contains(key)) {
    m_solutions[key] = solve(source, previous, context);
  }
  const Solution& solution = m_solutions[key];
  std::ranges::copy(solution.findings, std::back_inserter(context.findings));
  if (const auto& error = solution.failure) {
    throw error->status() == Exit::no && source.cell.name.empty() ? error->at(source.argument)
                                                                  : *error;
  }

  LockUpdate update = {solution.lock};
  update.lock.set_stack(source.stack);
  if (former) {
    update.changes = changes_between(*former, update.lock);
  }
  return update;
}

void Locker::stage(const StackSource& source, const LockFile& lock) {
  m_store = source.store;
  m_unsaved[source.cell.name] = lock;
}

bool Locker::save() {
  m_earlier.reset();
  return !m_unsaved.empty() && m_store->save(std::exchange(m_unsaved, {}));
}

Strings changed_local_files(const Lock& lock, const fs::path& root, AbsentFile absent) {
  const auto has_changed = [&](const Source& source, const std::string& pin) {
    return source.kind == Source::Kind::path &&
           (absent == AbsentFile::is_an_error || fs::exists(root / source.location)) &&
           pin_of_path(source, root) != pin;
  };
  Strings reasons;
  for (const LockedPackage& package : lock.packages) {
    if (const auto& source = package.source; source && has_changed(*source, source->pin)) {
      reasons.push_back(
          fmt::format("{} has changed since {} was locked", source->location, package.name));
    }
  }
  if (lock.fabric && lock.stack.fabric) {
    const Source plugin = Source::parse(lock.stack.fabric->plugin);
    if (has_changed(plugin, lock.fabric->sha256)) {
      reasons.push_back(plugin.location + " has changed since it was locked");
    }
  }
  return reasons;
}

std::vector<Finding> check_lock(const StackSource& source, const std::optional<LockFile>& lock) {
  Strings reasons = lock ? drift(*lock, source.stack) : Strings{describe_absence(source)};
  if (lock && reasons.empty()) {
    reasons = changed_local_files(lock->first(), source.stack.folder, AbsentFile::is_an_error);
  }
  // A shipped parent's pins move with each stackpin, and an upgrade must not undo a user's lock.
  if (lock && reasons.empty() && source.parent && !source.parent->shipped_lock) {
    const std::optional<LockFile> parent = source.parent->read_lock();
    if (std::vector<Finding> its_own = check_lock(*source.parent, parent);
        !parent || !its_own.empty()) {
      return its_own;
    }
    if (digest_of_pins(parent->platforms) != lock->first().parent.value_or(Parent()).pins) {
      reasons.push_back(fmt::format("the pins of {} have moved", source.stack.extends));
    }
  }
  std::vector<Finding> findings;
  for (const std::string& reason : reasons) {
    findings.push_back({"lock-drift", Severity::error, "", reason,
                        fmt::format("run `stackpin lock {}`", source.file_argument())});
  }
  return findings;
}

void note_if_unaudited(const StackSource& source, const LockFile& lock,
                       std::vector<Finding>& findings) {
  if (std::ranges::all_of(lock.platforms, &Lock::has_facts)) {
    return;
  }
  Finding finding = {
      "unknown", Severity::warning, "",
      fmt::format("{} {}, so nothing is known of whether its wheels will run", source.lock_name(),
                  lock.edited ? "was edited or merged" : "was made without an audit"),
      fmt::format("run `stackpin lock {}`, which keeps the pins that pass",
                  source.file_argument())};
  for (const Waiver& waiver : source.stack.waivers) {
    if (waiver.covers(finding)) {
      waiver.excuse(finding);
    }
  }
  findings.push_back(finding);
}

LockFile matching_lock(const StackSource& source) {
  const std::optional<LockFile> lock = source.read_lock();
  const std::vector<Finding> drifts = check_lock(source, lock);
  if (lock && drifts.empty()) {
    return *lock;
  }
  Strings lines = {fmt::format("{} has no lock that matches it:", source.argument)};
  std::ranges::transform(drifts, std::back_inserter(lines), &Finding::message);
  throw Error(Exit::no, join(lines, "\n"), drifts.at(0).hint);
}

LockFile Locker::lock_if_missing(const StackSource& source, const Context& context) {
  if (source.store->locks().contains(source.cell.name)) {
    return matching_lock(source);
  }
  say(source.cell.name.empty() ? describe_absence(source) + " yet, so locking first"
                               : source.lock_name() + " lacks this cell, so locking first");
  LockFile made = lock(source, context).lock;
  stage(source, made);
  return made;
}

LockFile current_lock(const StackSource& source, const Context& context) {
  // These would be printed among the lines of an export.
  std::vector<Finding> of_new_lock;
  Locker locker({});
  LockFile lock = locker.lock_if_missing(source, context.with_findings(of_new_lock));
  locker.save();
  for (const Finding& finding : of_new_lock) {
    if (finding.severity == Severity::warning) {
      warn(finding.message);
    }
  }
  return lock;
}

}  // namespace stackpin
