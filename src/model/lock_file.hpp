#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/lock.hpp"

namespace stackpin {

/// What a lock file holds for one stack, or for one cell of a matrix.
struct LockFile {
  /// What was asked for, so that drift shows without a network.
  Stack stack;
  /// In the stack's order, and never empty.
  std::vector<Lock> platforms;
  /// The file's checksum does not match: it was edited by hand, or by a merge.
  bool edited = false;

  [[nodiscard]] const Lock& first() const { return platforms.at(0); }
  /// Null if the stack does not have that platform.
  [[nodiscard]] const Lock* find(const Platform& platform) const;
  /// The first, if none is named. Throws if the stack does not have that platform.
  [[nodiscard]] const Lock& for_platform(const std::optional<Platform>& platform) const;

  /// Keeps the pins for another stack with the same platforms.
  void set_stack(const Stack& other);
};

/// By the cell's name. A stack with no matrix has one, named "".
using CellLocks = std::map<std::string, LockFile>;

/// Why `file` is not a lock of `stack`, a line for each reason. Empty when it is.
Strings drift(const LockFile& file, const Stack& stack);

/// Changes whenever the wheels, the base, or the Debian or conda packages do. Locks hold it.
std::string digest_of_pins(std::span<const Lock> platforms);

}  // namespace stackpin
