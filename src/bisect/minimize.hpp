#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

namespace stackpin {

using Names = std::set<std::string>;

/// Each tries a smaller set than `current`, and gives that set if it still fails. It need not be
/// the one that was asked for, where some members cannot be parted.
struct Reductions {
  using Attempt = std::function<std::optional<Names>(const Names& part, const Names& current)>;

  Attempt keep_only;
  Attempt leave_out;
};

/// Zeller's delta debugging: a part of `failing` that still fails, and from which no one member can
/// be left out. Unlike halving, it finds members that fail only together.
Names minimize(Names failing, const Reductions& reductions);

}  // namespace stackpin
