#include "model/debian.hpp"

#include <algorithm>

#include "util/sha256.hpp"
#include "util/text.hpp"

namespace stackpin {

bool is_well_formed(const std::string& name, const DebianPackage& package) {
  const auto is_field = [](const std::string& text) {
    return is_word(text, "._-+~:") && is_alphanumeric(text[0]);
  };
  const Strings steps = split(package.file, '/');
  return is_field(name) && is_field(package.version) && is_field(package.architecture) &&
         is_sha256_hex(package.sha256) && is_word(package.snapshot, "") &&
         std::ranges::all_of(steps, [](const std::string& step) {
           return is_word(step, "._-+~:%") && step[0] != '.';
         });
}

PackageVersions versions_of(const DebianPackages& packages) {
  PackageVersions versions;
  for (const auto& [name, package] : packages) {
    versions[name] = package.version;
  }
  return versions;
}

DebianPackages with_files(DebianPackages packages) {
  std::erase_if(packages, [](const auto& entry) { return entry.second.sha256.empty(); });
  return packages;
}

std::string format_hashes(const DebianPackages& packages) {
  std::string text;
  for (const auto& [name, package] : with_files(packages)) {
    text += " " + package.sha256;
  }
  return text;
}

std::set<std::string> closure_of(const DebianPackages& packages, std::set<std::string> roots) {
  for (Strings waiting(roots.begin(), roots.end()); !waiting.empty();) {
    const auto found = packages.find(waiting.back());
    waiting.pop_back();
    if (found != packages.end()) {
      std::ranges::copy_if(found->second.depends, std::back_inserter(waiting),
                           [&](const std::string& name) { return roots.insert(name).second; });
    }
  }
  return roots;
}

}  // namespace stackpin
