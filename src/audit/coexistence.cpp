#include "audit/coexistence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "audit/rules.hpp"
#include "python/python_version.hpp"
#include "python/requirement.hpp"

namespace stackpin {
namespace {

/// Namespace packages share an __init__.py, and careless ones share tests and a README.
bool matters_if_overwritten(const std::string& path) {
  return is_library_name(path) ||
         (path.ends_with(".py") && !path.ends_with("__init__.py") &&
          !matches_any({"test*/*", "example*/*", "doc*/*", "benchmark*/*"}, path));
}

using FileOwners = std::map<std::string_view, const PackageFacts*>;

void check_files_against_folders(const FileOwners& owners, std::vector<Finding>& findings) {
  for (const auto& [path, package] : owners) {
    const std::string folder = std::string(path) + "/";
    const auto inside = owners.lower_bound(folder);
    // A row of a RECORD that has no hash may itself be a folder.
    if (inside != owners.end() && inside->first.starts_with(folder) && inside->second != package &&
        package->files.at(std::string(path)) != symbol_hash("")) {
      findings.push_back(
          {"file-collision", Severity::error, inside->second->name,
           fmt::format("{} has a file {}, where {} has a folder, so they cannot both be installed",
                       package->title(), path, inside->second->title()),
           fmt::format("keep one of {} and {}, or use another version of either", package->name,
                       inside->second->name)});
    }
  }
}

void check_collisions(const std::vector<PackageFacts>& packages, std::vector<Finding>& findings) {
  FileOwners owners;
  std::map<std::pair<const PackageFacts*, const PackageFacts*>, Strings> collisions;
  for (const PackageFacts& package : packages) {
    for (const auto& [path, fingerprint] : package.files) {
      const auto [owner, is_first] = owners.emplace(path, &package);
      if (!is_first && owner->second->files.at(path) != fingerprint &&
          matters_if_overwritten(path)) {
        collisions[{owner->second, &package}].push_back(path);
      }
    }
  }
  check_files_against_folders(owners, findings);
  for (auto& [pair, paths] : collisions) {
    std::ranges::stable_partition(paths, is_library_name);
    const bool either_works = matches_any(rules().interchangeable_packages, pair.first->name) &&
                              matches_any(rules().interchangeable_packages, pair.second->name);
    findings.push_back(
        {"file-collision",
         is_library_name(paths[0]) && !either_works ? Severity::error : Severity::warning,
         pair.second->name,
         fmt::format(
             "{} and {} both install {}, with different contents; the one installed last wins",
             pair.first->title(), pair.second->title(), join_some(paths, 1)),
         fmt::format("keep one of {} and {}", pair.first->name, pair.second->name)});
  }
}

void check_numpy(const PackageFacts& package, const PackageFacts* numpy,
                 std::vector<Finding>& findings) {
  const auto library = std::ranges::find_if(package.libraries, &LibraryFacts::needs_numpy_1);
  if (numpy == nullptr || numpy == &package || release_of(numpy->version).part(0) < 2 ||
      library == package.libraries.end()) {
    return;
  }
  findings.push_back(
      {.code = "numpy-abi",
       .package = package.name,
       .message = fmt::format("{}: {} was compiled for NumPy 1, and {} is installed",
                              package.title(), library->path, numpy->title()),
       .hint = fmt::format("change the pin to numpy<2, or use a newer {}", package.name),
       .remedies = {"numpy<2"}});
}

/// The lowest version that the specifiers allow.
Version floor_of(const std::string& specifiers) {
  Version floor;
  for (const std::string& specifier : split_words(specifiers, ",")) {
    if (specifier.starts_with(">=") || specifier.starts_with("==") || specifier.starts_with("~=")) {
      floor = std::max(floor, release_of(specifier.substr(2)));
    }
  }
  return floor;
}

bool is_nvidia_library(const std::string& name) {
  return name.starts_with("nvidia-") &&
         std::ranges::any_of(rules().package_of_library, [&](const auto& entry) {
           return name == entry.second || matches(entry.second + "-cu1?", name);
         });
}

/// False also for a marker that needs more to be known.
bool holds_on_linux(const std::string& marker) {
  return marker.empty() ||
         matches_any({"sys_platform == ?linux?", "platform_system == ?Linux?",
                      "sys_platform != ?darwin?", "sys_platform != ?win32?",
                      "platform_system != ?Darwin?", "platform_system != ?Windows?"},
                     marker);
}

std::optional<Finding> check_requirement(const PackageFacts& package,
                                         const Requirement& requirement,
                                         const PackageFacts& other) {
  Finding finding = {
      .code = "version-skew", .severity = Severity::warning, .package = package.name};
  if (!package.libraries.empty() && is_nvidia_library(other.name)) {
    // Even under an extra that is not in use, this tells what the package was built with.
    const Version built_with = floor_of(requirement.specifiers).minor_series();
    if (release_of(other.version) >= built_with ||
        matches_any({"*python*version*", "*== ?[Ww]in*"}, requirement.marker)) {
      return std::nullopt;
    }
    finding.code = "library-too-old";
    // XLA and torch both refuse a cuDNN older than the one that they were built with.
    finding.severity =
        other.name.starts_with("nvidia-cudnn-cu") ? Severity::error : Severity::warning;
  } else if (!holds_on_linux(requirement.marker) || other.version.empty() ||
             satisfies(other.version, requirement.specifiers)) {
    return std::nullopt;
  } else if (std::ranges::any_of(frameworks(), [&](const Framework& f) {
               return matches_any(f.gpu_code_in, other.name);
             })) {
    finding.severity = Severity::error;
  }
  const std::string wanted = other.name + requirement.specifiers;
  finding.message = fmt::format("{} asks for {} in its METADATA, and {} is installed",
                                package.title(), wanted, other.version);
  finding.hint = fmt::format("change the pin to {}, or use another {}", wanted, package.name);
  finding.remedies = {wanted, package.name + "!=" + package.version};
  return finding;
}

std::optional<Requirement> try_to_parse(const std::string& text) {
  try {
    return Requirement::parse(text);
  } catch (const Error&) {
    return std::nullopt;  // A URL, or an old form. Neither says which versions will do.
  }
}

}  // namespace

void check_coexistence(const std::vector<PackageFacts>& packages, std::vector<Finding>& findings) {
  check_collisions(packages, findings);
  std::map<std::string_view, const PackageFacts*> by_name;
  for (const PackageFacts& package : packages) {
    by_name.emplace(package.name, &package);
  }
  const auto find_package = [&](std::string_view name) {
    const auto found = by_name.find(name);
    return found != by_name.end() ? found->second : nullptr;
  };
  std::set<std::string> told;
  for (const PackageFacts& package : packages) {
    check_numpy(package, find_package("numpy"), findings);
    for (const std::string& text : package.requirements) {
      const auto requirement = try_to_parse(text);
      const PackageFacts* other = requirement ? find_package(requirement->name) : nullptr;
      if (!requirement || other == nullptr || other == &package) {
        continue;
      }
      if (auto finding = check_requirement(package, *requirement, *other);
          finding && told.insert(finding->message).second) {
        findings.push_back(std::move(*finding));
      }
    }
  }
}

}  // namespace stackpin
