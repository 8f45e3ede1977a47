#pragma once

#include "binary/package_facts.hpp"
#include "model/wheel_facts.hpp"

namespace stackpin {

/// The part of a scan that concerns the hardware and the C library.
WheelFacts summarize(const PackageFacts& package);

/// The packages that it requires without an extra.
Strings dependencies_of(const PackageFacts& package);

/// Whether one of `packages` depends on it.
bool is_required(const PackageFacts& package, const std::vector<PackageFacts>& packages);

}  // namespace stackpin
