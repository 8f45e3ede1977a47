#include "sources/build_tools.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "python/requirement.hpp"
#include "sources/build_plan.hpp"
#include "util/console.hpp"
#include "uv/uv.hpp"

namespace stackpin {
namespace {

Strings all_limits(const Stack& stack) {
  Strings limits;
  for (const Strings* list : {&stack.packages, &stack.constraints, &stack.overrides}) {
    for (const std::string& text : *list) {
      if (Requirement limit = Requirement::parse(text); !limit.specifiers.empty()) {
        limit.extras.clear();
        limits.push_back(limit.str());
      }
    }
  }
  return limits;
}

}  // namespace

Strings limits_on(const Strings& names, const Stack& stack) {
  Strings limits = all_limits(stack);
  std::erase_if(limits, [&](const std::string& limit) {
    return std::ranges::find(names, Requirement::parse(limit).name) == names.end();
  });
  return limits;
}

PackageVersions choose_build_tools(const Lock& lock, const Strings& requirements,
                                   const PackageVersions& preferred) {
  const IndexSettings settings = index_settings_for(lock.stack);
  UvRequest request = {.interpreter = Interpreter::of(lock),
                       .requirements = requirements,
                       .constraints = all_limits(lock.stack),
                       .preferences = preferred};
  for (const auto& [name, version] : lock.versions()) {
    if (is_held_in_builds(name) && !version.empty()) {
      request.constraints.push_back(fmt::format("{}==={}", name, version));
    }
  }
  request.overrides = lock.stack.dependency_overrides;
  Resolution resolution;
  try {
    resolution = resolve_with_uv(request, settings);
  } catch (const Error& error) {
    if (error.status() != Exit::no || request.constraints.empty()) {
      throw;
    }
    request.constraints.clear();
    request.overrides.clear();
    resolution = resolve_with_uv(request, settings);
    say("the build asks for other versions than the stack does, so it gets its own");
  }
  PackageVersions tools;
  for (const ResolvedPackage& tool : resolution.packages) {
    tools[tool.name] = tool.version;
  }
  return tools;
}

bool is_held_in_builds(const std::string& name) {
  return std::ranges::binary_search(abi_packages(), name) || name.starts_with("nvidia-");
}

}  // namespace stackpin
