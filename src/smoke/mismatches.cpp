#include "smoke/mismatches.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/libraries.hpp"
#include "python/python_version.hpp"

namespace stackpin {
namespace {

/// "none" for a package that is not installed. Empty if it is installed as it is locked.
std::string installed_instead(const LockedPackage& package, const Contents& contents) {
  const auto installed = contents.packages.find(package.name);
  if (installed == contents.packages.end()) {
    return "none";
  }
  // The lock has a version's normal form, and the package its author's spelling.
  const bool is_same = satisfies_exactly(installed->second, "==" + package.version) &&
                       satisfies_exactly(package.version, "==" + installed->second);
  return is_same ? "" : installed->second;
}

Finding stack_mismatch(std::string package, std::string message) {
  return {"stack-mismatch", Severity::warning, std::move(package), std::move(message),
          "the checks prove what is installed; to prove the stack, build it and test that image"};
}

std::vector<Requirement> limits_of(const Stack& stack, const Contents& contents) {
  std::vector<Requirement> limits = contents.wanted;
  std::ranges::copy(contents.constraints, std::back_inserter(limits));
  for (const auto& [library, specifiers] : stack.libraries) {
    for (const std::string& package : library_packages().at(library)) {
      limits.push_back({.name = package, .specifiers = specifiers});
    }
  }
  return limits;
}

}  // namespace

std::vector<Finding> differences_from_own_lock(const Contents& contents) {
  std::vector<Finding> findings;
  for (const LockedPackage& package :
       contents.lock ? contents.lock->packages : std::vector<LockedPackage>()) {
    if (const std::string instead = installed_instead(package, contents); !instead.empty()) {
      findings.push_back({"lock-mismatch", Severity::warning, package.name,
                          fmt::format("the image's lock has {} {}, but {} is installed",
                                      package.name, package.version, instead),
                          "put the change in the stack file, and build again"});
    }
  }
  return findings;
}

std::vector<Finding> differences_from_stack(const Contents& contents, const Stack& stack,
                                            const Lock* lock) {
  std::vector<Finding> findings;
  if (stack.python.size() > 0 && contents.python != stack.python.str()) {
    findings.push_back(stack_mismatch("", fmt::format("the stack has Python {}, but this is {}",
                                                      stack.python.str(), contents.python)));
  }
  for (const Requirement& wanted : contents.wanted) {
    if (!contents.packages.contains(wanted.name)) {
      findings.push_back(stack_mismatch(
          wanted.name, fmt::format("the stack asks for {}, but none is installed", wanted.str())));
    }
  }
  for (const auto& [name, lacks] : contents.lacks_of_extras) {
    findings.push_back(stack_mismatch(
        name, fmt::format("the stack asks for extras of {}, but these are not installed: {}", name,
                          join_some(lacks, 4))));
  }
  for (const Requirement& limit : limits_of(stack, contents)) {
    const auto installed = contents.packages.find(limit.name);
    if (installed != contents.packages.end() &&
        !satisfies_exactly(installed->second, limit.specifiers)) {
      findings.push_back(
          stack_mismatch(limit.name, fmt::format("the stack asks for {}{}, but {} is installed",
                                                 limit.name, limit.specifiers, installed->second)));
    }
  }
  Strings unlike;
  for (const LockedPackage& package :
       lock != nullptr ? lock->packages : std::vector<LockedPackage>()) {
    const std::string instead = installed_instead(package, contents);
    if (!instead.empty() && std::ranges::count(findings, package.name, &Finding::package) == 0) {
      unlike.push_back(
          fmt::format("{} ({} in place of {})", package.name, instead, package.version));
    }
  }
  if (!unlike.empty()) {
    findings.push_back(stack_mismatch(
        "", "what is installed differs from the stack's lock in " + join_some(unlike, 6)));
  }
  return findings;
}

std::vector<Finding> differences_from_target(const Target& target, const Host& host) {
  const bool has_one = std::ranges::any_of(host.gpus, [&](const Gpu& gpu) {
    return std::ranges::count(target.gpus, gpu.capability, &Gpu::capability) > 0;
  });
  if (has_one || host.gpus.empty()) {
    return {};
  }
  return {{"outside-target", Severity::warning, "",
           fmt::format("the checks ran on {}, and the stack's target is {}", host.describe(),
                       target.describe()),
           "run them on one of the target's GPUs, or add this one to [target]"}};
}

}  // namespace stackpin
