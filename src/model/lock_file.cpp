#include "model/lock_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/sha256.hpp"

namespace stackpin {

const Lock* LockFile::find(const Platform& platform) const {
  const auto found =
      std::ranges::find(platforms, platform, [](const Lock& lock) { return lock.stack.platform; });
  return found != platforms.end() ? &*found : nullptr;
}

const Lock& LockFile::for_platform(const std::optional<Platform>& platform) const {
  const Platform wanted = platform.value_or(stack.platform);
  if (const Lock* lock = find(wanted)) {
    return *lock;
  }
  throw Error(Exit::bad_input, fmt::format("{} is not locked for {}", stack.name, wanted.name),
              "add it to `platform` in the stack file, and lock again");
}

void LockFile::set_stack(const Stack& other) {
  stack = other;
  for (Lock& lock : platforms) {
    lock.stack = stack.for_platform(lock.stack.platform);
  }
}

Strings drift(const LockFile& file, const Stack& stack) {
  Strings reasons = describe_changes(file.stack, stack);
  if (file.edited) {
    reasons.emplace_back(
        "the lock was changed by hand or by a merge, so its pins may not go together");
  }
  return reasons;
}

std::string digest_of_pins(std::span<const Lock> platforms) {
  std::string text;
  for (const Lock& part : platforms) {
    text += (part.base ? part.base->id : "") + format_versions(versions_of(part.system)) +
            format_hashes(part.system);
    for (const std::vector<LockedPackage>& generation : part.generations()) {
      for (const LockedPackage& package : generation) {
        text += " " + package.sha256;
      }
      text += '\n';
    }
    for (const CondaPackage& package : part.conda) {
      text += " " + package.sha256;
    }
    text += part.fabric.value_or(FabricPlugin()).sha256;
  }
  return sha256_hex(text);
}

}  // namespace stackpin
