#include "smoke/contents.hpp"

#include <algorithm>
#include <iterator>

#include "model/frameworks.hpp"
#include "util/glob.hpp"

namespace stackpin {
namespace {

/// Each pattern is for a name, or for NAME==VERSION.
bool matches_build(const Strings& patterns, const std::string& name, const std::string& version) {
  return matches_any(patterns, name) || matches_any(patterns, name + "==" + version);
}

std::optional<Accelerator> accelerator_of(const std::string& name, const std::string& version) {
  const auto& builds = framework_table().builds_for;
  for (const Accelerator accelerator : {Accelerator::nvidia, Accelerator::amd, Accelerator::tpu}) {
    const auto patterns = builds.find(name_of(accelerator));
    if (patterns != builds.end() && matches_build(patterns->second, name, version)) {
      return accelerator;
    }
  }
  return std::nullopt;
}

/// NVIDIA's libraries may be there for another framework, so only its own packages count.
std::set<Accelerator> built_for(const Contents& contents, const Framework& framework) {
  Strings own = framework.accelerator_from;
  for (const auto& [plugin, packages] : framework.plugins) {
    if (contents.packages.contains(plugin)) {
      own.insert(own.end(), packages.begin(), packages.end());
    }
  }
  std::set<Accelerator> found;
  if (contents.torch_accelerator && matches_any(own, "torch")) {
    found.insert(*contents.torch_accelerator);
  }
  for (const auto& [name, version] : contents.packages) {
    if (matches_build(framework.cpu_builds, name, version)) {
      return {};
    }
    if (const auto accelerator = accelerator_of(name, version);
        accelerator && matches_build(own, name, version)) {
      found.insert(*accelerator);
    }
  }
  return found;
}

}  // namespace

std::set<Accelerator> built_for(const Contents& contents) {
  std::set<Accelerator> found;
  if (contents.torch_accelerator) {
    found.insert(*contents.torch_accelerator);
  }
  for (const auto& [name, version] : contents.packages) {
    if (const auto accelerator = accelerator_of(name, version)) {
      found.insert(*accelerator);
    }
  }
  return found;
}

bool expects_gpu(const Contents& contents) {
  return contents.target || (!contents.lock && !built_for(contents).empty());
}

Accelerator choose_accelerator(const Contents& contents) {
  std::set<Accelerator> wanted = built_for(contents);
  if (contents.target) {
    wanted = {Accelerator::nvidia};
  } else if (wanted.empty()) {
    wanted = contents.host;
  }
  for (const Accelerator accelerator : wanted) {
    if (contents.host.contains(accelerator)) {
      return accelerator;
    }
  }
  // A stray CUDA wheel is common, and a stray build for the others is not.
  return wanted.empty() ? Accelerator::nvidia : *wanted.rbegin();
}

std::map<std::string, std::string> tested_frameworks(const Contents& contents) {
  std::map<std::string, std::string> packages;
  for (const auto& [name, version] : contents.packages) {
    for (const Framework& framework : frameworks()) {
      if (!framework.checks.empty() && matches_any(framework.packages, name)) {
        packages.emplace(framework.name, name);
      }
    }
  }
  return packages;
}

Strings untested_frameworks(const Contents& contents) {
  Strings packages;
  for (const auto& package : contents.packages) {
    if (std::ranges::any_of(frameworks(), [&](const Framework& framework) {
          return framework.checks.empty() && matches_any(framework.packages, package.first);
        })) {
      packages.push_back(package.first);
    }
  }
  return packages;
}

Strings untested_packages(const Contents& contents) {
  std::set<std::string> packages = contents.with_gpu_code;
  for (const auto& tested : tested_frameworks(contents)) {
    const Framework& framework = framework_named(tested.first);
    std::erase_if(packages, [&](const std::string& name) {
      return matches_any(framework.packages, name) || matches_any(framework.gpu_code_in, name) ||
             matches_any(framework.also_checks, name);
    });
  }
  std::ranges::copy(untested_frameworks(contents), std::inserter(packages, packages.end()));
  return {packages.begin(), packages.end()};
}

Strings cpu_companions(const Contents& contents, Accelerator accelerator) {
  Strings companions;
  bool any_can_use_it = false;
  for (const auto& [framework, package] : tested_frameworks(contents)) {
    const std::set<Accelerator> accelerators = built_for(contents, framework_named(framework));
    any_can_use_it |= accelerators.contains(accelerator);
    if (framework_named(framework).needs_gpu()) {
      continue;
    }
    // On a TPU host, PyPI's build of PyTorch is the one that loads data.
    if (accelerators.empty() ||
        (accelerator == Accelerator::tpu && !accelerators.contains(accelerator))) {
      companions.push_back(framework);
    }
  }
  return any_can_use_it ? companions : Strings();
}

}  // namespace stackpin
