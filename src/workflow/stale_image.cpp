#include "workflow/stale_image.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "layers/copied_files.hpp"
#include "model/inheritance.hpp"

namespace stackpin {
namespace {

bool has_other_settings(const Stack& built, const Stack& stack) {
  // These may change with no new build, or are the build's own choice.
  Stack wanted = stack.for_platform(built.platform);
  wanted.name = built.name;
  wanted.tag = built.tag;
  wanted.extends = built.extends;
  wanted.mode = built.mode;
  wanted.indexes = built.indexes;
  wanted.waivers = built.waivers;
  wanted.tests = built.tests;
  return !describe_changes(built, wanted).empty();
}

/// An image's own waivers and commands stay in force beside the stack file's.
bool keeps_what_was_removed(const Stack& built, const Stack& stack) {
  return std::ranges::any_of(built.waivers,
                             [&](const Waiver& waiver) {
                               return std::ranges::count(stack.waivers, waiver) == 0;
                             }) ||
         with_tests_replaced(built.tests, stack.tests).size() > stack.tests.size();
}

}  // namespace

bool is_stale(const std::optional<Lock>& of_image, const Stack& stack,
              const std::optional<LockFile>& lock) {
  if (!of_image) {
    return lock.has_value();
  }
  const auto pins_of = [](const Lock& platform) { return digest_of_pins({&platform, 1}); };
  return has_other_settings(of_image->stack, stack) ||
         (lock && (keeps_what_was_removed(of_image->stack, stack) ||
                   std::ranges::count(lock->platforms, pins_of(*of_image), pins_of) == 0));
}

std::optional<Finding> compare_copies(const Engine& engine, const std::string& image,
                                      const Stack& stack, const Context& context) {
  if (stack.copies.empty()) {
    return std::nullopt;
  }
  const auto cannot_tell = [&](const std::string& cause, const char* hint) {
    return Finding{"stale-image", Severity::warning, "",
                   fmt::format("the files that {} copied may be old: {}", image, cause), hint};
  };
  const std::string built = engine.label_of(image, copies_label);
  if (built.empty()) {
    return cannot_tell("it has no record of them", "build it again");
  }
  for (const Copy& copy : stack.copies) {
    if (!fs::exists(stack.folder / copy.from)) {
      return cannot_tell(copy.from + " is not here to compare with",
                         "test it in the folder that it was built from");
    }
  }
  const std::string now = digest_of_copies(stack, {}, context.cache());
  if (now == built) {
    return std::nullopt;
  }
  const Strings names = changed_copies(built, now, context.cache());
  return Finding{"stale-image", Severity::error, "",
                 fmt::format("files under [[copy]] have changed since {} was built{}", image,
                             names.empty() ? "" : ": " + join_some(names, 4)),
                 "build it again; .dockerignore leaves out files that do not belong in it"};
}

}  // namespace stackpin
