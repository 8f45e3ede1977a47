#include "resolve/followed_pins.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/glob.hpp"

namespace stackpin {

std::string exact_pin(const std::string& pin) {
  const std::size_t address = pin.find(" @ ");
  Requirement requirement = without_address(pin);
  if (address != std::string::npos) {
    return requirement.name + pin.substr(address);
  }
  requirement.extras.clear();
  // ==1.0 would also take 1.0+cu128.
  requirement.specifiers.insert(0, matches("==[!=]*", requirement.specifiers) ? "=" : "");
  return requirement.str();
}

bool is_answered_by_pins(const std::string& requirement, const Stack& stack) {
  const Strings& pins = stack.pins.requirements;
  for (auto pin = std::ranges::lower_bound(pins, requirement);
       pin != pins.end() && pin->starts_with(requirement); ++pin) {
    if (Requirement::parse(*pin).name == requirement) {
      return true;
    }
  }
  return false;
}

Strings pins_without_wheels(const Stack& stack, const Interpreter& interpreter) {
  Strings names;
  for (const auto& [package, files] : stack.pins.files) {
    const auto is_wheel = [](const auto& file) { return file.first.ends_with(".whl"); };
    if (!std::ranges::all_of(files, is_wheel) && std::ranges::none_of(files, [&](const auto& file) {
          return rank_wheel(file.first, interpreter).has_value();
        })) {
      names.push_back(package);
    }
  }
  return names;
}

void keep_pinned_files(const Stack& stack, ResolvedPackage& package) {
  const auto pinned = stack.pins.files.find(package.name);
  if (pinned == stack.pins.files.end()) {
    return;
  }
  const auto is_listed = [&](Download& file) {
    const auto listed = pinned->second.find(file.file);
    if (listed == pinned->second.end()) {
      return false;
    }
    if (!listed->second.empty() && !file.sha256.empty() && listed->second != file.sha256) {
      throw Error(
          Exit::no,
          fmt::format("the index's {} is not the file in the followed lock: its SHA-256 differs",
                      file.file),
          "use the index that the lock was made with, or make that lock again",
          Error::Kind::file_replaced);
    }
    file.sha256 = file.sha256.empty() ? listed->second : file.sha256;
    return true;
  };
  std::vector<Download> wheels;
  for (Download& wheel : package.wheels) {
    if (is_listed(wheel)) {
      wheels.push_back(wheel);
    }
  }
  package.wheels = std::move(wheels);
  if (package.sdist && !is_listed(*package.sdist)) {
    package.sdist.reset();
  }
}

}  // namespace stackpin
