#include "resolve/parent.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "audit/package_set.hpp"
#include "audit/summary.hpp"
#include "model/inheritance.hpp"
#include "model/rebase.hpp"
#include "python/requirement.hpp"
#include "util/error.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

void require_known_overrides(const Stack& stack, const PackageVersions& parent) {
  Strings names;
  for (const auto& [name, version] : parent) {
    names.push_back(name);
  }
  for (const std::string& text : stack.overrides) {
    if (const std::string name = Requirement::parse(text).name; !parent.contains(name)) {
      throw Error(Exit::bad_input,
                  fmt::format("`override` names {}, which {} does not pin", name, stack.extends),
                  suggest(name, names, "list it under `packages`"));
    }
  }
}

Strings moved_versions(const PackageVersions& before, const PackageVersions& after) {
  Strings moves;
  for (const auto& [name, version] : before) {
    if (const auto now = after.find(name); now != after.end() && now->second != version) {
      moves.push_back(PinChange{.name = name, .from = version, .to = now->second}.str());
    }
  }
  return moves;
}

}  // namespace

LockAudit check_set_over(const std::vector<PackageFacts>& installed,
                         std::vector<PackageFacts> added, const Lock& lock, const Cache& cache) {
  System system = System::of(lock);
  // What Debian or conda installed in a parent image has no list of files.
  system.has_other_modules |= !installed.empty();
  const std::vector<Finding> known =
      check_set(installed, system, lock.stack.python, cache).findings;
  std::set<std::string> names;
  std::ranges::transform(added, std::inserter(names, names.end()), &PackageFacts::name);
  std::ranges::copy_if(installed, std::back_inserter(added),
                       [&](const PackageFacts& package) { return !names.contains(package.name); });
  std::ranges::stable_sort(added, {}, &PackageFacts::name);
  LockAudit audit = check_set(added, system, lock.stack.python, cache);
  std::erase_if(audit.findings,
                [&](const Finding& finding) { return std::ranges::count(known, finding) > 0; });
  return audit;
}

void refuse_moves(const Stack& stack, const std::vector<PinChange>& moves,
                  const std::string& cause) {
  Strings names;
  Strings lines;
  for (const PinChange& move : moves) {
    names.push_back(move.name);
    lines.push_back(move.to.empty() ? move.name + " " + move.from : move.str());
  }
  throw Error(
      Exit::no,
      fmt::format("this would move pins of {}: {}\n{}", stack.extends, join_some(lines, 8), cause),
      fmt::format("ask for versions that fit, or allow it: override = [\"{}\"]",
                  join(names, "\", \"")));
}

Inheritance::Inheritance(const Stack& stack, const std::optional<LockFile>& parent)
    : m_stack(stack) {
  if (!parent) {
    return;
  }
  m_digest = digest_of_pins(parent->platforms);
  Lock& own = m_parent.emplace(parent->for_platform(stack.platform));
  for (LockedPackage& package : own.packages) {
    if (package.source) {
      package.source = rebased(*package.source, own.stack.folder, stack.folder);
    }
  }
  own.stack = rebased(own.stack, stack.folder);
}

Lock Inheritance::with_parent(const Lock& kept) const {
  if (!m_parent) {
    return kept;
  }
  std::vector<LockedPackage> packages = kept.packages;
  std::erase_if(packages, [&](const LockedPackage& package) {
    return m_parent->find(package.name) != nullptr && !overrides(m_stack, package.name);
  });
  std::ranges::copy_if(
      m_parent->packages, std::back_inserter(packages),
      [&](const LockedPackage& package) { return !overrides(m_stack, package.name); });
  std::ranges::sort(packages, {}, &LockedPackage::name);
  // A base to which the application has added stays its own for as long as the parent's does.
  const bool keeps_own_base = kept.parent && kept.parent->pins == m_digest &&
                              !kept.system.empty() && kept.stack.system == m_stack.system &&
                              kept.stack.conda == m_stack.conda;
  Lock start = keeps_own_base ? kept : *m_parent;
  std::ranges::copy_if(kept.conda, std::back_inserter(start.conda), [&](const CondaPackage& own) {
    return !keeps_own_base && m_stack.conda != m_parent->stack.conda &&
           !m_parent->conda_versions().contains(own.name);
  });
  start.packages = std::move(packages);
  return start;
}

void Inheritance::hold(Lock& lock, const Context& context) {
  if (m_parent) {
    m_held.versions = m_parent->versions();
    m_held.requirements = m_parent->stack.packages;
  } else if (!m_stack.extends.empty()) {
    const ParentImage& image = m_image.emplace(read_parent_image(lock, context));
    ImageEnvironment environment = image.environment;
    m_held.installed = image.packages;
    for (const PackageFacts& package : image.packages) {
      m_held.versions[package.name] = package.version;
      if (!overrides(m_stack, package.name)) {
        environment.installed.push_back(
            {.name = package.name, .version = package.version, .facts = summarize(package)});
      }
    }
    lock.parent = {.environment = std::move(environment)};
  }
  require_known_overrides(m_stack, m_held.versions);
  std::erase_if(m_held.versions, [&](const auto& pin) { return overrides(m_stack, pin.first); });
}

/// A constraint holds a version. Another file of that version, or a conda package, gets past it.
void Inheritance::refuse_moved_files(const Lock& lock, const Lock& parent) const {
  for (const LockedPackage& pin : parent.packages) {
    const LockedPackage* now = lock.find(pin.name);
    if (now != nullptr && now->sha256 != pin.sha256 && !overrides(m_stack, pin.name)) {
      refuse_moves(
          m_stack,
          {{.name = pin.name, .from = pin.sha256.substr(0, 12), .to = now->sha256.substr(0, 12)}},
          fmt::format("{} is not the parent's file", now->file));
    }
  }
  for (const CondaPackage& pin : parent.conda) {
    const auto now = std::ranges::find(lock.conda, pin.name, &CondaPackage::name);
    if (now != lock.conda.end() && *now != pin) {
      throw Error(Exit::no,
                  fmt::format("`conda` would move a pin of {}: {} -> {}", m_stack.extends, pin.file,
                              now->file),
                  "ask for versions that fit, or add those packages to the parent");
    }
  }
}

void Inheritance::record(Lock& lock, std::vector<Finding>& findings) const {
  if (m_parent) {
    refuse_moved_files(lock, *m_parent);
    const Strings moves = moved_versions(versions_of(m_parent->system), versions_of(lock.system));
    if (!moves.empty()) {
      findings.push_back(
          {"base-drift", Severity::warning, "",
           fmt::format("`system` needs a new base, and the mirror no longer has what {} pins: {}",
                       m_stack.extends, join_some(moves, 4)),
           "lock the parent with --upgrade-system, or add those packages to it"});
    }
    Parent& parent = lock.parent.emplace(Parent{m_digest});
    for (const std::vector<LockedPackage>& generation : m_parent->generations()) {
      Strings& names = parent.generations.emplace_back();
      for (const LockedPackage& pin : generation) {
        if (const LockedPackage* now = lock.find(pin.name);
            now != nullptr && now->sha256 == pin.sha256) {
          names.push_back(pin.name);
        }
      }
    }
  } else if (m_image && lock.parent && lock.parent->environment) {
    Strings names;
    for (const PackageFacts& package : m_image->packages) {
      if (lock.find(package.name) != nullptr) {
        names.push_back(package.name);
        lock.parent->environment->replaced[package.name] = package.version;
      }
    }
    lock.parent->environment->removed = m_image->paths_of(names);
  }
}

}  // namespace stackpin
