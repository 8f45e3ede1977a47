#include "model/lock.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/inheritance.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

std::optional<Version> version_in(const DebianPackages& system, const std::string& name) {
  const auto found = system.find(name);
  return found != system.end() ? Version::parse_prefix(found->second.version) : std::nullopt;
}

}  // namespace

LockedPackage unbuilt_package(const std::string& name, const std::string& version,
                              const std::string& file, bool lacks_dependencies) {
  const std::string cause = fmt::format(
      "it is source code, which an audit does not build{}",
      lacks_dependencies ? "; only a build would tell its dependencies, so they were not audited"
                         : "");
  return {.name = name, .version = version, .facts = WheelFacts{.unreadable = {{file, cause}}}};
}

bool is_well_formed(const CondaPackage& package) {
  return is_sha256_hex(package.sha256) &&
         std::ranges::all_of(
             Strings{package.name, package.version, package.build, package.subdir, package.file},
             [](const std::string& text) {
               return is_word(text, "._-+!") && text[0] != '.' && text[0] != '-';
             });
}

bool Lock::has_facts() const {
  return audit && audit->version >= 1 && audit->version <= facts_version && audit->is_trusted &&
         std::ranges::all_of(
             packages, [](const LockedPackage& package) { return package.facts.has_value(); });
}

bool Lock::has_current_facts() const {
  return has_facts() && audit && audit->version == facts_version;
}

DebianPackages Lock::bare_system() const {
  DebianPackages bare = system;
  std::erase_if(bare, [&](const auto& pin) { return added_system.brought.contains(pin.first); });
  return bare;
}

Strings Lock::wanted_system() const {
  Strings names = stack.system;
  for (const auto& [name, reasons] : added_system.packages) {
    add_sorted(names, {name});
  }
  return names;
}

Distribution Lock::distribution() const {
  if (base) {
    return base->distribution;
  }
  // Its version starts with the release's number.
  const auto release = version_in(system, "base-files");
  return release ? Distribution{"debian", std::to_string(release->part(0))} : Distribution();
}

std::optional<Version> Lock::glibc_of_base() const {
  if (base) {
    return base->glibc;
  }
  const auto version = version_in(system, "libc6");
  return version ? std::optional(version->minor_series()) : std::nullopt;
}

bool Lock::base_lacks_python() const {
  return stack.bootstrap_suite() ? !stack.uses_debian_python() : base && base->python.empty();
}

bool Lock::uses_conda_python() const {
  return base_lacks_python() && conda_versions().contains("python");
}

Version Lock::python_version() const {
  if (uses_conda_python()) {
    return Version::parse_prefix(conda_versions().at("python")).value_or(stack.python);
  }
  if (base) {
    return base->python_version.value_or(stack.python);
  }
  return version_in(system, "python" + stack.python.str()).value_or(stack.python);
}

PackageVersions Lock::conda_versions() const {
  PackageVersions by_name;
  for (const CondaPackage& package : conda) {
    by_name[package.name] = package.version;
  }
  return by_name;
}

const LockedPackage* Lock::find(std::string_view name) const {
  return find_package(packages, name);
}

const ImageEnvironment* Lock::parent_environment() const {
  return parent && parent->environment ? &*parent->environment : nullptr;
}

std::vector<std::vector<LockedPackage>> Lock::generations() const {
  const std::vector<Strings> inherited = parent ? parent->generations : std::vector<Strings>();
  std::vector<std::vector<LockedPackage>> all(inherited.size() + 1);
  for (const LockedPackage& package : packages) {
    const auto owner = std::ranges::find_if(inherited, [&](const Strings& names) {
      return std::ranges::binary_search(names, package.name);
    });
    all[static_cast<std::size_t>(owner - inherited.begin())].push_back(package);
  }
  return all;
}

PackageVersions Lock::versions() const {
  PackageVersions by_name = versions_of(packages);
  if (const ImageEnvironment* environment = parent_environment()) {
    by_name.merge(versions_of(environment->installed));
  }
  return by_name;
}

const LockedPackage* find_package(const std::vector<LockedPackage>& packages,
                                  std::string_view name) {
  const auto found = std::ranges::lower_bound(packages, name, {}, &LockedPackage::name);
  return found != packages.end() && found->name == name ? &*found : nullptr;
}

PackageVersions versions_of(const std::vector<LockedPackage>& packages) {
  PackageVersions by_name;
  for (const LockedPackage& package : packages) {
    by_name[package.name] = package.version;
  }
  return by_name;
}

std::string format_versions(const PackageVersions& versions) {
  std::string text;
  for (const auto& [name, version] : versions) {
    text += fmt::format("\n{} {}", name, version);
  }
  return text;
}

std::uint64_t total_size(const std::vector<LockedPackage>& packages) {
  std::uint64_t total = 0;
  for (const LockedPackage& package : packages) {
    total += package.size;
  }
  return total;
}

Strings describe_changes(const PackageVersions& before, const PackageVersions& now) {
  PackageVersions all = before;
  all.insert(now.begin(), now.end());
  Strings changes;
  for (const auto& [name, version] : all) {
    if (!before.contains(name)) {
      changes.push_back(fmt::format("added {} {}", name, version));
    } else if (!now.contains(name)) {
      changes.push_back(fmt::format("removed {} {}", name, version));
    } else if (now.at(name) != version) {
      changes.push_back(fmt::format("{} {} -> {}", name, version, now.at(name)));
    }
  }
  return changes;
}

}  // namespace stackpin
