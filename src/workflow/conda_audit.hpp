#pragma once

#include <optional>
#include <vector>

#include "binary/package_facts.hpp"
#include "formats/project.hpp"
#include "workflow/audit_input.hpp"

namespace stackpin {

/// What an audit knows of an environment's conda packages.
struct CondaSide {
  /// Empty where an environment file was not solved.
  std::vector<CondaPackage> pins;
  /// One for each name, by which a Python package and the package of its libraries are one.
  std::vector<PackageFacts> facts;
  /// Of those that were not read.
  std::vector<Finding> findings;
  /// With a solution, the Python in it.
  std::optional<Version> python;
  bool is_whole = true;
};

/// Solves an environment file if its channel is conda-forge, and scans the packages.
CondaSide read_conda_side(const CondaEnvironment& conda, const Lock& lock,
                          const AuditOptions& options, const Context& context);

}  // namespace stackpin
