#pragma once

#include <optional>

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "report/report.hpp"

namespace stackpin {

/// Tells who needs a package, and what keeps it from its newest release.
void explain_package(const StackSource& source, const std::optional<Platform>& platform,
                     const std::string& package, Report& report, const Context& context);

/// Lists the packages that have a newer wheel, and judges each of those on the target.
OutdatedResult find_outdated(const StackSource& source, const std::optional<Platform>& platform,
                             const Context& context);

}  // namespace stackpin
