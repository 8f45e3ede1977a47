#include "resolve/framework_indexes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/frameworks.hpp"
#include "python/indexes.hpp"
#include "util/console.hpp"
#include "util/glob.hpp"
#include "uv/messages.hpp"

namespace stackpin {
namespace {

bool is_same_index(const std::string& one, const std::string& other) {
  const auto place_of_index = [](const std::string& address) {
    const Url url = Url::parse(address).value_or(Url());
    return std::pair(url.origin(), split_words(url.path, "/"));
  };
  return place_of_index(one) == place_of_index(other);
}

bool is_hardware_build(const PackageVersions::value_type& package) {
  return matches_any({"*+cu[0-9]*", "*+cuda[0-9]*", "*+rocm*", "*+cpu*", "*+xpu*"}, package.second);
}

bool is_part_of_framework(const std::string& name) {
  return matches_any(framework_table().vendor_libraries, name) ||
         matches_any(framework_table().from_own_index, name) ||
         std::ranges::any_of(frameworks(), [&](const Framework& framework) {
           return matches_any(framework.packages, name) || matches_any(framework.gpu_code_in, name);
         });
}

/// Those from an index, as against a source, or a wheel that the request names by its address.
PackageVersions indexed_versions(const Resolution& chosen, const UvRequest& request) {
  PackageVersions versions;
  for (const ResolvedPackage& package : chosen.packages) {
    if (!package.wheels.empty() && std::ranges::count(request.from_source, package.name) == 0) {
      versions[package.name] = package.version;
    }
  }
  return versions;
}

/// Which of the packages that one index served it has only as copies. A private index may have
/// such an address, or such builds. So unless it has both, only well-known names count.
PackageVersions copies_among(PackageVersions served, const std::string& index) {
  const bool has_address = is_framework_index(index);
  const bool has_build = std::ranges::any_of(served, is_hardware_build);
  const bool is_certain =
      has_address && (has_build || std::ranges::any_of(served, [](const auto& package) {
                        return is_part_of_framework(package.first);
                      }));
  std::erase_if(served, [&](const auto& package) {
    const auto& [name, version] = package;
    // A build, a nightly and a release candidate have letters in their versions.
    if ((!has_address && !has_build) || !Version::parse(version.substr(0, version.find(".post")))) {
      return true;
    }
    return !matches_any(framework_table().copied_to_own_index, name) &&
           (!is_certain || is_part_of_framework(name) ||
            std::ranges::count(split_words(index, "/."), name) > 0);
  });
  return served;
}

/// Those that are newer on the first index of `settings` to have them, which may be a private one.
PackageVersions newer_versions(const PackageVersions& copies, const UvRequest& request,
                               const IndexSettings& settings) {
  UvRequest alone = {.interpreter = request.interpreter,
                     .with_dependencies = false,
                     .with_prereleases = request.with_prereleases,
                     .refresh = request.refresh,
                     .as_of = request.as_of,
                     .cache = request.cache};
  for (const auto& [name, version] : copies) {
    alone.requirements.push_back(fmt::format("{}>={}", name, version));
  }
  PackageVersions newest;
  try {
    for (const ResolvedPackage& package : resolve_with_uv(alone, settings).packages) {
      if (package.version != copies.at(package.name)) {
        newest[package.name] = package.version;
      }
    }
  } catch (const UvError& error) {
    if (error.status() != Exit::no) {
      throw;
    }
    // One of them is nowhere else.
    for (const auto& copy : copies.size() > 1 ? copies : PackageVersions()) {
      newest.merge(newer_versions({copy}, request, settings));
    }
  }
  return newest;
}

/// As a lock's pin is.
bool is_preferred(const PackageVersions::value_type& package, const UvRequest& request) {
  const auto preferred = request.preferences.find(package.first);
  return preferred != request.preferences.end() && preferred->second == package.second;
}

}  // namespace

FrameworkIndexes::Origins FrameworkIndexes::origins_of(const PackageVersions& versions,
                                                       const UvRequest& request,
                                                       const IndexSettings& settings) const {
  Origins origins;
  for (const auto& [name, address] : indexes_serving(versions, request, settings)) {
    for (const std::string& index : m_indexes) {
      if (is_same_index(index, address)) {
        origins[name] = index;
      }
    }
  }
  return origins;
}

bool FrameworkIndexes::prefer_current_versions(const Resolution& chosen, UvRequest& request,
                                               const IndexSettings& settings) {
  const PackageVersions versions = indexed_versions(chosen, request);
  const auto is_settled = [&](const PackageVersions::value_type& package) {
    return is_preferred(package, request) || m_weighed.contains(package);
  };
  if (m_indexes.empty() || std::ranges::all_of(versions, is_settled) ||
      (std::ranges::none_of(m_indexes, is_framework_index) &&
       std::ranges::none_of(versions, is_hardware_build))) {
    return false;
  }
  const Origins origins = origins_of(versions, request, settings);
  std::map<std::string, PackageVersions> served;
  for (const auto& [name, index] : origins) {
    served[index][name] = versions.at(name);
  }
  PackageVersions copies;
  Strings others = m_indexes;
  std::erase_if(others, [&](const std::string& index) {
    const PackageVersions its_own = copies_among(served[index], index);
    copies.insert(its_own.begin(), its_own.end());
    return !its_own.empty() || is_framework_index(index);
  });
  std::erase_if(copies, is_settled);
  m_weighed.insert(versions.begin(), versions.end());
  const PackageVersions newest =
      copies.empty() ? copies : newer_versions(copies, request, read_index_settings(others));
  if (newest.empty()) {
    return false;
  }

  // Only the copies' versions are taken from this answer, so here the newest anywhere may win.
  UvRequest held = request;
  for (const auto& package : versions) {
    const auto& [name, version] = package;
    if (newest.contains(name)) {
      held.preferences.erase(name);
      held.constraints.push_back(fmt::format("{}>={},<={}", name, version, newest.at(name)));
    } else if (origins.contains(name) || is_preferred(package, request)) {
      held.constraints.push_back(fmt::format("{}==={}", name, version));
    }
  }
  IndexSettings all_together = settings;
  all_together.uv_environment["UV_INDEX_STRATEGY"] = "unsafe-best-match";
  Strings moved;
  for (const ResolvedPackage& package : resolve_with_uv(held, all_together).packages) {
    if (newest.contains(package.name) && package.version != copies.at(package.name)) {
      request.preferences[package.name] = package.version;
      moved.push_back(package.name);
    }
  }
  if (!moved.empty()) {
    say("the framework's index has only old copies of these, so they come from another: " +
        join(moved, ", "));
  }
  return !moved.empty();
}

}  // namespace stackpin
