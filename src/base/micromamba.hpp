#pragma once

#include <optional>
#include <vector>

#include "model/lock.hpp"
#include "store/download.hpp"

// conda-forge, through micromamba and the user's own settings for it.

namespace stackpin {

/// What the lock needs of conda-forge: its `conda`, and Python where the base lacks it.
struct CondaRequest {
  Strings specs;
  /// Held to, for those of them that are needed.
  Strings pins;
  Platform platform;
  Version glibc;
  /// The newest CUDA that the target's driver runs. None for a CPU stack.
  std::optional<Version> cuda;
};

/// Sorted by name. When there is no solution, it throws with the status Exit::no.
std::vector<CondaPackage> solve_conda(const CondaRequest& request);

/// Where the lock's packages are now.
std::vector<Download> find_conda_addresses(const Lock& lock,
                                           const std::vector<CondaPackage>& packages);

/// Installs the lock's packages, which must be in the cache, at `folder`/prefix, made for the path
/// that they have in an image. None of their scripts run.
void install_conda(const Lock& lock, const Cache& cache, const fs::path& folder);

/// "linux-64".
const char* conda_subdir(const Platform& platform);

}  // namespace stackpin
