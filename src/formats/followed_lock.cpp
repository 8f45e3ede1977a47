#include "formats/followed_lock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/inheritance.hpp"
#include "util/error.hpp"

namespace stackpin {
namespace {

/// Each pin, with the extras that the project asks of it.
std::set<std::string> pins_of_platform(const Project& project, Stack& stack) {
  std::map<std::string, Strings> asked_for;
  for (const std::string& text : project.requirements) {
    const Requirement requirement = Requirement::parse(text);
    add_sorted(asked_for[requirement.name], requirement.extras);
  }
  std::set<std::string> requirements;
  for (const PinnedPackage& pin : project.pins.value_or(std::vector<PinnedPackage>())) {
    Requirement requirement = pin.requirement();
    if (asked_for.contains(pin.name)) {
      requirement.extras = asked_for[pin.name];
      stack.packages.push_back(pin.name);
    }
    requirements.insert(requirement.str());
    std::vector<PinnedFile> files = pin.wheels;
    if (pin.sdist) {
      files.push_back(*pin.sdist);
    }
    for (const PinnedFile& file : pin.source ? std::vector<PinnedFile>() : files) {
      stack.pins.files[pin.name][file.name] = file.sha256;
    }
  }
  return requirements;
}

}  // namespace

void follow_lock(const std::function<const Project&(const Platform&)>& read, Stack& stack) {
  if (!stack.pins.requirements.empty()) {
    throw Error(Exit::bad_input, "a stack follows one lock, and this names two",
                "keep one; its extras and groups go in brackets after it");
  }
  std::vector<Platform> platforms = stack.more_platforms;
  platforms.push_back(stack.platform);
  std::map<std::string, std::vector<Platform>> platforms_by_pin;
  for (const Platform& platform : platforms) {
    const Project& project = read(platform);
    for (const std::string& pin : pins_of_platform(project, stack)) {
      platforms_by_pin[pin].push_back(platform);
    }
    if (project.package_indexes != read(stack.platform).package_indexes) {
      throw Error(Exit::bad_input, "the lock takes a package from another index on each platform",
                  "give each platform a stack, or a cell of a [matrix]");
    }
  }
  for (const auto& [text, own] : platforms_by_pin) {
    Requirement pin = Requirement::parse(text);
    if (own.size() < platforms.size()) {
      pin.marker =
          both_markers(pin.marker, fmt::format("platform_machine == '{}'", own[0].machine));
    }
    stack.pins.requirements.push_back(pin.str());
  }
  std::ranges::sort(stack.pins.requirements);
}

}  // namespace stackpin
