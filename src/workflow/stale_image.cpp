#include "workflow/stale_image.hpp"

#include <algorithm>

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
         std::ranges::any_of(built.tests, [&](const UserTest& test) {
           return std::ranges::count(stack.tests, test.name, &UserTest::name) == 0;
         });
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

}  // namespace stackpin
