#include "workflow/dependencies.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "binary/package_facts.hpp"
#include "binary/wheel.hpp"
#include "fetch/fetch.hpp"
#include "model/inheritance.hpp"
#include "model/libraries.hpp"
#include "python/marker.hpp"
#include "python/requirement.hpp"
#include "sources/fetch_sources.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

/// The Requires-Dist lines of each wheel, by its name.
std::map<std::string, Strings> requirements_in(const std::map<std::string, std::string>& metadata) {
  std::map<std::string, Strings> requirements;
  for (const auto& [name, text] : metadata) {
    PackageFacts facts;
    read_metadata(text, facts);
    requirements[name] = facts.requirements;
  }
  return requirements;
}

/// Goes breadth first from the stack, so that each package is reached by its shortest way.
class DependencyWalk {
 public:
  DependencyWalk(const Lock& lock, std::map<std::string, Strings> requirements)
      : m_lock(lock),
        m_requirements(std::move(requirements)),
        m_values{lock.python_version(), std::string(lock.stack.platform.machine)} {}

  Dependents walk() {
    for (const auto& [place, list] :
         {std::pair("the stack", &m_lock.stack.packages),
          std::pair("the followed lock", &m_lock.stack.pins.requirements)}) {
      for (const std::string& text : *list) {
        follow(text, {place}, {}, list == &m_lock.stack.packages);
      }
    }
    for (; !m_waiting.empty(); m_waiting.pop_front()) {
      const auto [name, extra] = m_waiting.front();
      for (const std::string& text : m_requirements[name]) {
        follow(text,
               {m_lock.find(name)->title(), "",
                m_paths.contains(name) ? m_paths[name] : Strings{name}},
               extra, true);
      }
    }
    return m_dependents;
  }

 private:
  void follow(const std::string& text, Dependency dependency, const std::string& extra,
              bool makes_a_path) {
    Requirement requirement;
    MarkerValues values = m_values;
    values.extras = {extra};
    try {
      requirement = Requirement::parse(text);
      if (!reduce_marker(requirement.marker, values) || m_lock.find(requirement.name) == nullptr) {
        return;
      }
    } catch (const Error&) {
      return;  // Old wheels have lines that only an installer forgives.
    }
    const std::string& name = requirement.name;
    requirement.marker.clear();
    dependency.requirement = requirement.str();
    if (m_edges.emplace(dependency.of, dependency.requirement).second &&
        (dependency.path.empty() || dependency.path.back() != name)) {
      m_dependents[name].push_back(dependency);
    }
    if (makes_a_path && !m_paths.contains(name)) {
      (m_paths[name] = dependency.path).push_back(name);
    }
    requirement.extras.emplace_back();
    for (const std::string& each : requirement.extras) {
      if (m_seen.emplace(name, each).second) {
        m_waiting.emplace_back(name, each);
      }
    }
  }

  const Lock& m_lock;
  std::map<std::string, Strings> m_requirements;
  MarkerValues m_values;
  Dependents m_dependents;
  std::map<std::string, Strings> m_paths;
  /// Each is a package and one of its extras, or none.
  std::deque<std::pair<std::string, std::string>> m_waiting;
  std::set<std::pair<std::string, std::string>> m_seen;
  std::set<std::pair<std::string, std::string>> m_edges;
};

}  // namespace

void fetch_metadata(const Lock& lock, const Context& context) {
  const Cache& cache = context.cache();
  const WheelDownloads missing = [&] {
    std::vector<LockedPackage> unseen;
    std::ranges::copy_if(lock.packages, std::back_inserter(unseen),
                         [&](const LockedPackage& package) {
                           return !fs::exists(cache.wheel(package.sha256)) &&
                                  !cache.read_record("metadata 1 " + package.sha256);
                         });
    return find_missing_wheels(lock, unseen, cache);
  }();
  // Most indexes serve a wheel's metadata beside it.
  parallel_for(missing.files.size(), parallel_transfers, [&](std::size_t i) {
    const Download& wheel = missing.files[i];
    std::string text;
    const std::string address = wheel.url.substr(0, wheel.url.find('#')) + ".metadata";
    if (!http_get(address, 0, missing.network, [&](std::string_view piece) { text += piece; }) &&
        text.starts_with("Metadata-Version:")) {
      cache.write_record("metadata 1 " + wheel.sha256, text);
    }
  });
  std::vector<Download> whole;
  std::ranges::copy_if(missing.files, std::back_inserter(whole), [&](const Download& wheel) {
    return !cache.read_record("metadata 1 " + wheel.sha256);
  });
  if (!whole.empty()) {
    download_all(whole, cache, missing.network);
  }
}

std::map<std::string, std::string> cached_metadata(const Lock& lock, const Cache& cache) {
  std::map<std::string, std::string> metadata;
  for (const LockedPackage& package : lock.packages) {
    if (const auto served = cache.read_record("metadata 1 " + package.sha256)) {
      metadata[package.name] = *served;
    } else if (fs::exists(cache.wheel(package.sha256))) {
      metadata[package.name] = Wheel(cache.wheel(package.sha256), package.name).metadata();
    }
  }
  return metadata;
}

Dependents find_dependents(const Lock& lock, const std::map<std::string, std::string>& metadata) {
  return DependencyWalk(lock, requirements_in(metadata)).walk();
}

Dependents find_dependents(Lock lock, const Context& context) {
  fetch_sources(lock, false, context);
  fetch_metadata(lock, context);
  return find_dependents(lock, cached_metadata(lock, context.cache()));
}

std::vector<Dependency> limits_in_stack(const Lock& lock, const std::string& name) {
  const Stack& stack = lock.stack;
  const MarkerValues values = {lock.python_version(), std::string(stack.platform.machine)};
  std::vector<Dependency> limits;
  for (const auto& [place, list] :
       {std::pair("`constraints`", &stack.constraints),
        std::pair("`override_dependencies`", &stack.dependency_overrides)}) {
    for (const std::string& text : *list) {
      if (const Requirement limit = Requirement::parse(text);
          limit.name == name && reduce_marker(limit.marker, values)) {
        limits.push_back({place, name + limit.specifiers});
      }
    }
  }
  for (const auto& [library, specifiers] : stack.libraries) {
    if (library_packages().contains(library) &&
        std::ranges::count(library_packages().at(library), name) > 0) {
      limits.push_back({"[libraries]", name + specifiers});
    }
  }
  for (const Strings& inherited : lock.parent ? lock.parent->generations : std::vector<Strings>()) {
    if (std::ranges::binary_search(inherited, name) && !overrides(stack, name)) {
      limits.push_back({stack.extends, name + "==" + lock.versions()[name]});
    }
  }
  return limits;
}

}  // namespace stackpin
