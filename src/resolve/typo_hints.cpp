#include "resolve/typo_hints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "python/indexes.hpp"
#include "python/requirement.hpp"
#include "uv/messages.hpp"

namespace stackpin {
namespace {

/// The name that a package is published under, for one that people know by another.
std::string published_name(const std::string& name) {
  static const std::map<std::string, std::string> names = {
      {"cupy", "cupy-cuda12x"},
      {"fbgemm", "fbgemm-gpu"},
      {"nvidia-cublas-cu13", "nvidia-cublas"},
      {"nvidia-cuda-runtime-cu13", "nvidia-cuda-runtime"},
      {"nvidia-cudnn", "nvidia-cudnn-cu13"},
      {"nvidia-nccl", "nvidia-nccl-cu13"},
      {"nvidia-nvshmem", "nvidia-nvshmem-cu13"},
      {"orbax", "orbax-checkpoint"},
      {"pytorch", "torch"}};
  const auto found = names.find(name);
  return found != names.end() ? found->second : "";
}

std::string hint_for(const Requirement& requirement, std::string_view explanation) {
  const std::string& name = requirement.name;
  if (const std::string meant = published_name(name); !meant.empty()) {
    return fmt::format("for '{}', did you mean '{}'?", name, meant);
  }
  if (const std::size_t plus = requirement.specifiers.find('+');
      plus != std::string::npos && says_version_is_missing(explanation, requirement)) {
    return fmt::format(
        "a {} build is on its framework's own index, so name that index; or, if this is what "
        "{}.__version__ showed, write '{}{}'",
        requirement.specifiers.substr(plus), name, name, requirement.specifiers.substr(0, plus));
  }
  if (requirement.specifiers.empty() && std::ranges::count_if(name, is_digit) > 1 &&
      says_package_is_missing(explanation, requirement)) {
    return fmt::format("if '{}' holds a version, that goes after ==, as in torch==2.8.0+cu128",
                       name);
  }
  return "";
}

}  // namespace

Error with_typo_hint(const Error& error, const Stack& stack) {
  if (error.status() != Exit::no) {
    return error;
  }
  const Strings words = split_words(error.what(), " \n`',:[<>=!~(){}");
  for (const std::string& text : stack.packages) {
    const Requirement requirement = Requirement::parse(text);
    const std::string hint = hint_for(requirement, error.what());
    if (!hint.empty() && std::ranges::count(words, requirement.name) > 0) {
      return error.with_hint(hint);
    }
  }
  return error;
}

Strings unused_build_indexes(const Lock& lock) {
  Strings warnings;
  for (const std::string& index : lock.stack.indexes) {
    const std::string build = build_of_index(index);
    if (!build.empty() && std::ranges::none_of(lock.packages, [&](const LockedPackage& package) {
          return contains(package.version, "+" + build);
        })) {
      warnings.push_back(fmt::format(
          "no package is a +{} build, though {} is named; it may have no version that fits", build,
          index));
    }
  }
  return warnings;
}

}  // namespace stackpin
