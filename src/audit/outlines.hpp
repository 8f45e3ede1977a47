#pragma once

#include <optional>

#include "audit/outline_format.hpp"
#include "model/lock.hpp"
#include "store/download.hpp"

// Outlines ship with stackpin, and a team shares more in the folder or at the address that
// STACKPIN_SHARED_FACTS names.

namespace stackpin {

std::optional<Outline> shipped_outline(const LockedPackage& wheel);

/// The facts that an outline gave before, if stackpin still heeds whoever gave it.
std::optional<PackageFacts> recall_outlined_facts(const LockedPackage& wheel, const Cache& cache);

/// The facts of a wheel that has an outline. The rest comes from the cache's copy, or else from
/// `url`. Nothing where that gives other bytes than the outline knows, or serves only whole files.
std::optional<PackageFacts> facts_by_outline(const LockedPackage& wheel, const std::string& url,
                                             const NetworkSettings& network, const Cache& cache);

/// Writes the outline of a wheel in the cache into the team's folder, if that would spare much.
void share_outline(const LockedPackage& wheel, const PackageFacts& facts, const Cache& cache,
                   bool replaces);

}  // namespace stackpin
