#include "bisect/intermediate_locks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/pairs.hpp"
#include "binary/wheel.hpp"
#include "python/requirement.hpp"
#include "util/error.hpp"
#include "uv/metadata_wheel.hpp"
#include "uv/uv.hpp"

namespace stackpin {
namespace {

// No package's name has a space. These sort next to their package, and so are tried with it.
constexpr const char* requirement_suffix = " as required";
constexpr const char* base_change = " base";

Side opposite(Side side) {
  return side == Side::good ? Side::bad : Side::good;
}

std::vector<Finding> broken_pairs(const Lock& lock) {
  std::vector<Finding> findings;
  check_pairs(lock.packages, AuditTarget::of(lock), findings);
  std::erase_if(findings, [](const Finding& found) { return found.severity != Severity::error; });
  return findings;
}

template <typename AnyLock>
auto all_but_wheels(AnyLock& lock) {
  return std::tie(lock.base, lock.system, lock.conda, lock.stack.base, lock.stack.system,
                  lock.stack.conda, lock.stack.image.env, lock.stack.copies, lock.fabric,
                  lock.stack.fabric, lock.stack.mpi);
}

}  // namespace

bool differ_beyond_wheels(const Lock& one, const Lock& other) {
  return all_but_wheels(one) != all_but_wheels(other);
}

void take_all_but_wheels(Lock& lock, const Lock& from) {
  all_but_wheels(lock) = all_but_wheels(from);
  lock.added_system = from.added_system;
}

IntermediateLocks::IntermediateLocks(Lock good, Lock bad, const Cache& cache,
                                     std::vector<Finding>& findings)
    : m_good(std::move(good)), m_bad(std::move(bad)), m_folder(cache.scratch()) {
  for (const Lock* lock : {&m_good, &m_bad}) {
    for (const LockedPackage& package : lock->packages) {
      if (const fs::path path = m_folder.path() / package.sha256; !fs::exists(path)) {
        // uv takes seconds over each large wheel in a folder.
        const Wheel wheel(cache.wheel(package.sha256), package.name);
        write_metadata_wheel(wheel.dist_info(), wheel.metadata(), path);
      }
    }
  }
  for (const Side side : {Side::good, Side::bad}) {
    if (m_follows_requirements && !resolve(requirements_of(side), all_from(side), side)) {
      m_follows_requirements = false;
      findings.push_back({"requirements-ignored", Severity::warning, "",
                          "one lock breaks what its own packages require, so any mix is tried",
                          "the answer may be a set that no resolver would choose"});
    }
  }
  for (const Side side : {Side::good, Side::bad}) {
    // `lock` adds packages that nothing declares, such as a library that a binary needs.
    Requirements& requirements = m_requirements[side] = requirements_of(side);
    const auto reached =
        resolve(requirements, all_from(side), side).value_or(std::vector<LockedPackage>());
    for (const LockedPackage& package : lock_of(side).packages) {
      if (find_package(reached, package.name) == nullptr) {
        requirements[package.name].insert(package.name);
      }
    }
    for (const Finding& finding : broken_pairs(lock_of(side))) {
      m_tolerated.push_back(finding);
    }
  }
  for (const auto& [name, side] : all_from(Side::good)) {
    const LockedPackage* old = m_good.find(name);
    const LockedPackage* now = m_bad.find(name);
    if (old != nullptr && now != nullptr && old->sha256 != now->sha256) {
      m_changes.insert(name);
    }
    if (m_requirements[Side::good][name] != m_requirements[Side::bad][name]) {
      m_changes.insert(name + requirement_suffix);
    }
  }
  if (differ_beyond_wheels(m_good, m_bad)) {
    m_changes.insert(base_change);
  }
}

/// Every package of either lock.
IntermediateLocks::Sides IntermediateLocks::all_from(Side side) const {
  Sides sides;
  for (const Lock* lock : {&m_good, &m_bad}) {
    for (const LockedPackage& package : lock->packages) {
      sides[package.name] = side;
    }
  }
  return sides;
}

/// What both locks have, and what this one's stack asks for, with no versions.
IntermediateLocks::Requirements IntermediateLocks::requirements_of(Side side) const {
  const Lock& lock = lock_of(side);
  Requirements requirements;
  for (const LockedPackage& package : lock.packages) {
    if (lock_of(opposite(side)).find(package.name) != nullptr) {
      requirements[package.name].insert(package.name);
    }
  }
  for (const std::string& text : lock.stack.packages) {
    const Requirement asked = Requirement::parse(text);
    if (lock.find(asked.name) != nullptr) {
      const Requirement loose = {
          .name = asked.name, .extras = asked.extras, .marker = asked.marker};
      requirements[asked.name].insert(asked.extras.empty() ? asked.name : loose.str());
    }
  }
  return requirements;
}

std::optional<std::vector<LockedPackage>> IntermediateLocks::resolve(
    const Requirements& requirements, const Sides& fixed, Side preferred) const {
  const TemporaryFolder links(m_folder.path());
  UvRequest request = {.interpreter = Interpreter::of(m_bad),
                       .with_dependencies = m_follows_requirements,
                       .with_prereleases = true};
  request.interpreter.glibc = std::max(m_good.glibc, m_bad.glibc);
  std::map<std::pair<std::string, std::string>, const LockedPackage*> offered;
  for (const Side side : {preferred, opposite(preferred)}) {
    for (const LockedPackage& package : lock_of(side).packages) {
      const auto choice = fixed.find(package.name);
      // uv cannot choose between two wheels of one version, so it sees the preferred one alone.
      if ((choice == fixed.end() || choice->second == side) &&
          offered.emplace(std::pair(package.name, package.version), &package).second) {
        fs::create_symlink(m_folder.path() / package.sha256, links.path() / package.file);
        request.preferences.emplace(package.name, package.version);
      }
    }
  }
  for (const auto& [name, texts] : requirements) {
    request.requirements.insert(request.requirements.end(), texts.begin(), texts.end());
  }
  const IndexSettings settings = {
      .uv_environment = {{"UV_NO_CACHE", std::nullopt}},
      .uv_arguments = {"--no-index", "--find-links=" + links.path().string(),
                       "--cache-dir=" + (m_folder.path() / "uv").string()}};
  std::vector<LockedPackage> packages;
  try {
    for (const ResolvedPackage& package : resolve_with_uv(request, settings).packages) {
      const auto wheel = offered.find({package.name, package.version});
      if (wheel == offered.end()) {
        return std::nullopt;  // Something requires it by its address.
      }
      packages.push_back(*wheel->second);
    }
  } catch (const Error& error) {
    if (error.status() != Exit::no) {
      throw;
    }
    return std::nullopt;
  }
  std::ranges::sort(packages, {}, &LockedPackage::name);
  return packages;
}

std::optional<IntermediateLock> IntermediateLocks::resolve_mix(const Sides& fixed,
                                                               Side preferred) const {
  const auto side_of = [&](const std::string& change) {
    return fixed.contains(change) ? fixed.at(change) : preferred;
  };
  Requirements requirements;
  for (const auto& [name, texts] : m_requirements.at(Side::good)) {
    requirements[name] = m_requirements.at(side_of(name + requirement_suffix)).at(name);
  }
  const auto packages = resolve(requirements, fixed, preferred);
  if (!packages) {
    return std::nullopt;
  }
  IntermediateLock mix = whole(m_changes.contains(base_change) ? side_of(base_change) : Side::bad);
  mix.lock.packages = *packages;
  mix.changes = m_changes;
  std::erase_if(mix.changes, [&](const std::string& change) {
    const LockedPackage* wheel = mix.lock.find(change);
    const LockedPackage* good = m_good.find(change);
    return wheel != nullptr && good != nullptr ? wheel->sha256 == good->sha256
                                               : side_of(change) == Side::good;
  });
  return mix;
}

std::optional<IntermediateLock> IntermediateLocks::mix(std::map<std::string, Side> fixed,
                                                       Side preferred) const {
  while (auto mixed = resolve_mix(fixed, preferred)) {
    std::vector<Finding> broken = broken_pairs(mixed->lock);
    std::erase_if(broken,
                  [&](const Finding& pair) { return std::ranges::count(m_tolerated, pair) > 0; });
    if (broken.empty()) {
      return mixed;
    }
    // The half of the pair that has not moved goes after the other.
    const std::string partner = Requirement::parse(broken[0].remedies.at(0)).name;
    const Strings halves = {partner, partner + requirement_suffix, broken[0].package,
                            broken[0].package + requirement_suffix};
    const auto movable = std::ranges::find_if(halves, [&](const std::string& change) {
      return m_changes.contains(change) && !fixed.contains(change) &&
             mixed->changes.contains(change) == (preferred == Side::bad);
    });
    if (movable == halves.end()) {
      break;
    }
    fixed[*movable] = opposite(preferred);
  }
  return std::nullopt;
}

IntermediateLock IntermediateLocks::whole(Side side) const {
  IntermediateLock mix = {lock_of(side), side == Side::bad ? m_changes : Names()};
  // Every step is judged by the same tests, on the same device.
  mix.lock.stack.tests = m_bad.stack.tests;
  mix.lock.stack.target = m_bad.stack.target;
  return mix;
}

}  // namespace stackpin
