#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "bisect/minimize.hpp"
#include "model/lock.hpp"
#include "store/cache.hpp"
#include "util/temporary.hpp"

namespace stackpin {

enum class Side : std::uint8_t { good, bad };

/// A lock between a good one and a bad one.
struct IntermediateLock {
  Lock lock;
  /// Those of IntermediateLocks::changes() that it takes from the bad lock.
  Names changes;
};

/// Whether two locks differ in what lies under and around their wheels.
bool differ_beyond_wheels(const Lock& one, const Lock& other);

void take_all_but_wheels(Lock& lock, const Lock& from);

/// Makes the locks between two others. uv is shown the wheels of those two and no index, so what
/// must move together does, and a dependency comes and goes with the package that needs it.
class IntermediateLocks {
 public:
  /// The wheels of both must be in the cache.
  IntermediateLocks(Lock good, Lock bad, const Cache& cache, std::vector<Finding>& findings);

  /// The name of each package that has another wheel, and an entry for each requirement that comes,
  /// goes or changes its extras. The base, with conda's and Debian's packages, is one more.
  [[nodiscard]] const Names& changes() const { return m_changes; }

  /// Takes each of `fixed` from its side, and the rest from `preferred` as far as requirements and
  /// the audit's pair rules allow. None if no such set exists.
  [[nodiscard]] std::optional<IntermediateLock> mix(std::map<std::string, Side> fixed,
                                                    Side preferred) const;

  [[nodiscard]] IntermediateLock whole(Side side) const;

 private:
  using Requirements = std::map<std::string, std::set<std::string>>;
  using Sides = std::map<std::string, Side>;

  [[nodiscard]] const Lock& lock_of(Side side) const { return side == Side::good ? m_good : m_bad; }
  [[nodiscard]] Requirements requirements_of(Side side) const;
  [[nodiscard]] std::optional<std::vector<LockedPackage>> resolve(const Requirements& requirements,
                                                                  const Sides& fixed,
                                                                  Side preferred) const;
  [[nodiscard]] std::optional<IntermediateLock> resolve_mix(const Sides& fixed,
                                                            Side preferred) const;
  [[nodiscard]] Sides all_from(Side side) const;

  Lock m_good;
  Lock m_bad;
  /// Holds each wheel's metadata by its hash, and uv's cache.
  TemporaryFolder m_folder;
  bool m_follows_requirements = true;
  std::map<Side, Requirements> m_requirements;
  Names m_changes;
  /// The pair rules that one of the two locks breaks itself.
  std::vector<Finding> m_tolerated;
};

}  // namespace stackpin
