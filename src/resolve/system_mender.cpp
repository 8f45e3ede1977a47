#include "resolve/system_mender.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/debian_names.hpp"
#include "audit/system.hpp"
#include "model/inheritance.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

using Reasons = SystemAdditions::Reasons;

void add_reasons(Reasons& all, const Reasons& more) {
  for (const auto& [package, wheels] : more) {
    for (const auto& [wheel, needs] : wheels) {
      all[portable_debian_name(package)][wheel].insert(needs.begin(), needs.end());
    }
  }
}

Strings portable_names(const Reasons& reasons) {
  Strings names;
  for (const auto& [package, wheels] : reasons) {
    add_sorted(names, {portable_debian_name(package)});
  }
  return names;
}

/// Those of `wanted` that the suite has, under its own names for them.
Reasons found_in(const DebianPackages& listing, const Reasons& wanted) {
  Reasons found;
  for (const auto& [package, wheels] : wanted) {
    for (const std::string& name : debian_spellings(package)) {
      if (listing.contains(name)) {
        found[name] = wheels;
      }
    }
  }
  return found;
}

Reasons asked_for_by(const std::vector<Finding>& findings, const Lock& lock) {
  const System system = System::of(lock);
  Reasons reasons;
  for (const Finding& finding : findings) {
    if ((finding.only_on_gpu && !lock.stack.target) ||
        std::ranges::any_of(lock.stack.waivers,
                            [&](const Waiver& waiver) { return waiver.covers(finding); })) {
      continue;
    }
    for (const std::string& need : finding.system_needs) {
      for (const std::string& package :
           system.find(need) == Presence::present ? Strings() : system.debian_packages_for(need)) {
        reasons[package][finding.package].insert(need);
      }
    }
  }
  return reasons;
}

}  // namespace

SystemMender::SystemMender(const Lock& bare, const Lock& kept, const std::optional<Lock>& parent,
                           std::optional<NativePinCache::Time> reuse_since, const Context& context)
    : m_bare(bare), m_kept(kept), m_reuse_since(reuse_since), m_context(context) {
  m_listings[{}] = bare.system;
  const auto learn_from = [&](const Lock& known) {
    if (known.stack.base == bare.stack.base && known.stack.platform == bare.stack.platform &&
        known.bare_system() == bare.system) {
      m_listings.emplace(portable_names(known.added_system.packages), known.system);
    }
  };
  if (parent) {
    m_inherited = parent->added_system.packages;
    learn_from(*parent);
  }
  learn_from(kept);
}

bool SystemMender::may_add() const {
  return m_bare.stack.auto_system && m_bare.stack.bootstrap_suite();
}

Lock SystemMender::mend(const std::function<LockAudit(const Lock&)>& audit) {
  Reasons wanted;
  Lock lock = with(wanted);
  lock.audit = audit(lock);
  // A library that now loads may show what it needs in turn.
  while (may_add()) {
    add_reasons(wanted, asked_for_by(lock.audit.value_or(LockAudit()).findings, lock));
    Lock next = with(wanted);
    if (next.system == lock.system) {
      break;
    }
    next.audit = audit(next);
    lock = std::move(next);
  }
  return lock;
}

Lock SystemMender::repeat(const Lock& previous) {
  Reasons wanted;
  if (may_add()) {
    add_reasons(wanted, previous.added_system.packages);
  }
  return with(wanted);
}

std::optional<Lock> SystemMender::without_new_audit(const Lock& previous) {
  if (versions_of(previous.bare_system()) != versions_of(m_bare.system) ||
      previous.base != m_bare.base || previous.conda != m_bare.conda) {
    return std::nullopt;
  }
  const Stack& then = previous.stack;
  const Stack& now = m_bare.stack;
  // The imports were not followed where they depend on one of these.
  if (std::ranges::any_of(then.image.env,
                          [&](const auto& each) { return !now.image.env.contains(each.first); })) {
    return std::nullopt;
  }
  const bool had_say = !previous.added_system.packages.empty() ||
                       (previous.audit && !previous.audit->findings.empty());
  // With no pin to keep, the mirror is asked again, and may well have the same versions.
  const bool has_same_additions =
      m_kept.system.empty() || previous.added_system == m_kept.added_system;
  if (now.bootstrap_suite() &&
      (!has_same_additions ||
       (had_say && (then.auto_system != now.auto_system || then.waivers != now.waivers ||
                    then.target.has_value() != now.target.has_value())))) {
    return std::nullopt;
  }
  Lock lock = repeat(previous);
  lock.audit = previous.audit;
  return versions_of(lock.system) == versions_of(previous.system) ? std::optional(lock)
                                                                  : std::nullopt;
}

Lock SystemMender::with(Reasons wanted) {
  add_reasons(wanted, m_inherited);
  const DebianPackages& offered = list_with(portable_names(wanted));
  Lock lock = m_bare;
  lock.added_system.packages = found_in(offered, wanted);
  // A name that Debian lacks must not move the versions of the rest.
  lock.system =
      m_listings.emplace(portable_names(lock.added_system.packages), offered).first->second;
  for (const auto& [name, package] : lock.system) {
    if (!m_bare.system.contains(name)) {
      lock.added_system.brought.insert(name);
    }
  }
  return lock;
}

const DebianPackages& SystemMender::list_with(const Strings& packages) {
  if (!m_listings.contains(packages)) {
    const PhaseTimer timer(m_context.timings, "base");
    say(fmt::format("asking {} for {}", m_bare.stack.base, join_some(packages, 6)));
    Strings spellings;
    for (const std::string& package : packages) {
      add_sorted(spellings, debian_spellings(package));
    }
    try {
      m_listings[packages] = list_bootstrap(m_bare.stack, spellings, m_reuse_since, m_context);
    } catch (const Error& error) {
      throw Error(error.status(), error.what(),
                  fmt::format("{}\nthe wheels need {}; with auto_system = false, none is added",
                              error.hint(), join(packages, ", ")));
    }
  }
  return m_listings[packages];
}

std::vector<Finding> describe_additions(const Lock& lock) {
  std::map<std::string, std::pair<Strings, Strings>> by_wheel;
  for (const auto& [package, wheels] : lock.added_system.packages) {
    for (const auto& [wheel, needs] : wheels) {
      by_wheel[wheel].first.push_back(package);
      add_sorted(by_wheel[wheel].second, {needs.begin(), needs.end()});
    }
  }
  std::vector<Finding> notes;
  for (const auto& [wheel, added] : by_wheel) {
    const auto& [packages, needs] = added;
    notes.push_back({"system-added", Severity::note, wheel,
                     fmt::format("{} needs {}, so the base gets Debian's {}", wheel,
                                 join(needs, ", "), join(packages, ", ")),
                     "with auto_system = false in the stack file, `lock` adds nothing"});
  }
  return notes;
}

}  // namespace stackpin
