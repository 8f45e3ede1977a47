#include "resolve/framework_indexes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/frameworks.hpp"
#include "python/indexes.hpp"
#include "util/glob.hpp"
#include "uv/messages.hpp"

namespace stackpin {
namespace {

/// As against a source, or a wheel that the request names by its address.
bool is_from_index(const ResolvedPackage& package, const UvRequest& request) {
  return !package.wheels.empty() && std::ranges::count(request.from_source, package.name) == 0;
}

bool is_same_index(const std::string& one, const std::string& other) {
  const auto place_of_index = [](const std::string& address) {
    const Url url = Url::parse(address).value_or(Url());
    return std::pair(url.origin(), split_words(url.path, "/"));
  };
  return place_of_index(one) == place_of_index(other);
}

}  // namespace

FrameworkIndexes::FrameworkIndexes(const Strings& stack_indexes) {
  Strings others;
  for (const std::string& index : stack_indexes) {
    (is_framework_index(index) ? m_indexes : others).push_back(index);
  }
  if (!m_indexes.empty()) {
    m_without = read_index_settings(others);
  }
}

bool FrameworkIndexes::is_ordinary(const ResolvedPackage& package) const {
  const std::string& name = package.name;
  const auto is_of = [&](const Framework& framework) {
    return matches_any(framework.packages, name) || matches_any(framework.gpu_code_in, name);
  };
  const auto is_named_in = [&](const std::string& index) {
    return std::ranges::count(split_words(index, "/."), name) > 0;
  };
  // A build, a nightly and a release candidate have letters in their versions.
  return Version::parse(package.version.substr(0, package.version.find(".post"))) &&
         !matches_any(framework_table().vendor_libraries, name) &&
         !matches_any(framework_table().from_own_index, name) &&
         std::ranges::none_of(frameworks(), is_of) && std::ranges::none_of(m_indexes, is_named_in);
}

/// A version that is preferred already, as a lock's pin is, stays.
PackageVersions FrameworkIndexes::find_copies(const Resolution& chosen, const UvRequest& request,
                                              const IndexSettings& settings) {
  PackageVersions copies;
  for (const ResolvedPackage& package : chosen.packages) {
    const auto preferred = request.preferences.find(package.name);
    const bool is_kept =
        preferred != request.preferences.end() && preferred->second == package.version;
    if (!is_kept && is_from_index(package, request) && is_ordinary(package) &&
        m_weighed.emplace(package.name, package.version).second) {
      copies[package.name] = package.version;
    }
  }
  if (!copies.empty()) {
    auto origins = indexes_serving(copies, request, settings);
    std::erase_if(copies, [&](const auto& copy) {
      return std::ranges::none_of(m_indexes, [&](const std::string& index) {
        return is_same_index(index, origins[copy.first]);
      });
    });
  }
  return copies;
}

/// On the first of the other indexes that has the package, which may be a private one.
PackageVersions FrameworkIndexes::newest_elsewhere(const PackageVersions& copies,
                                                   const UvRequest& request) const {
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
    for (const ResolvedPackage& package : resolve_with_uv(alone, m_without).packages) {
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
      newest.merge(newest_elsewhere({copy}, request));
    }
  }
  return newest;
}

bool FrameworkIndexes::prefer_current_versions(const Resolution& chosen, UvRequest& request,
                                               const IndexSettings& settings) {
  const PackageVersions copies =
      m_indexes.empty() ? PackageVersions() : find_copies(chosen, request, settings);
  const PackageVersions newest =
      copies.empty() ? PackageVersions() : newest_elsewhere(copies, request);
  if (newest.empty()) {
    return false;
  }
  // With all else held, the newest on any index can safely win.
  UvRequest held = request;
  for (const ResolvedPackage& package : chosen.packages) {
    if (const auto limit = newest.find(package.name); limit != newest.end()) {
      held.preferences.erase(package.name);
      held.constraints.push_back(
          fmt::format("{}>={},<={}", package.name, package.version, limit->second));
    } else if (!package.version.empty()) {
      held.constraints.push_back(fmt::format("{}==={}", package.name, package.version));
    }
  }
  IndexSettings all_together = settings;
  all_together.uv_environment["UV_INDEX_STRATEGY"] = "unsafe-best-match";
  bool has_news = false;
  for (const ResolvedPackage& package : resolve_with_uv(held, all_together).packages) {
    if (newest.contains(package.name) && package.version != copies.at(package.name)) {
      request.preferences[package.name] = package.version;
      has_news = true;
    }
  }
  return has_news;
}

}  // namespace stackpin
