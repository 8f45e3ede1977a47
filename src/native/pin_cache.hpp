#pragma once

#include <chrono>
#include <optional>

#include "context/context.hpp"
#include "model/lock.hpp"

namespace stackpin {

/// apt and micromamba take seconds for each answer, and stacks ask them the same thing many
/// times. This keeps their answers in the cache, and offers them as pins to keep.
class NativePinCache {
 public:
  using Time = std::chrono::system_clock::time_point;

  /// Older answers are not used. With no time, it does nothing.
  NativePinCache(const Stack& stack, const Lock& kept, std::optional<Time> since,
                 const Context& context);

  /// `kept`, or where that pins no base, the answers that there are.
  [[nodiscard]] const Lock& starting_point() const { return m_start; }

  void remember(const Lock& lock) const;

 private:
  const Context& m_context;
  Lock m_start;
  /// The keys of the answers that were wanted, and not found.
  Strings m_missing;
};

/// simulate_bootstrap(), or what it gave for the same request since that time.
DebianPackages list_bootstrap(const Stack& stack, const Strings& if_offered,
                              std::optional<NativePinCache::Time> since, const Context& context);

}  // namespace stackpin
