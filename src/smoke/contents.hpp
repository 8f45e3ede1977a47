#pragma once

#include <optional>
#include <set>
#include <string>

#include "engine/devices.hpp"
#include "model/lock.hpp"
#include "python/requirement.hpp"

namespace stackpin {

/// What a subject holds, and what the machine under it has.
struct Contents {
  PackageVersions packages;
  /// Only for an image, or an environment, that stackpin built.
  std::optional<Lock> lock;
  /// What PyTorch says that it was built for.
  std::optional<Accelerator> torch_accelerator;
  /// Of the engine's host, which may not be this one.
  std::set<Accelerator> host;
  bool has_probe = false;
  /// The packages whose files show GPU code.
  std::set<std::string> with_gpu_code;
  /// Its minor series. Empty where it was not told.
  std::string python;
  /// What it is to be run on: the given stack's target, or else its own lock's.
  std::optional<Target> target;
  /// The given stack's packages and constraints whose markers hold here.
  std::vector<Requirement> wanted;
  std::vector<Requirement> constraints;
  /// What the extras of those packages require and is not installed, by the package that asks.
  std::map<std::string, Strings> lacks_of_extras;
};

/// What `auto` means: a target calls for a GPU and, lacking a lock, so does a GPU build.
bool expects_gpu(const Contents& contents);

/// The accelerators that some installed package was built for.
std::set<Accelerator> built_for(const Contents& contents);

/// One that the packages were built for, and that the host has if there is a choice.
Accelerator choose_accelerator(const Contents& contents);

/// The installed frameworks that have smoke tests, by name, each with its package.
std::map<std::string, std::string> tested_frameworks(const Contents& contents);

/// The packages of the installed GPU frameworks that have no smoke tests.
Strings untested_frameworks(const Contents& contents);

/// Those, and every other package with GPU code that no check is for.
Strings untested_packages(const Contents& contents);

/// The frameworks that are CPU builds beside one built for `accelerator`, as is common to load data
/// or read checkpoints. With none built for it, this is empty: each must then try, and fail.
Strings cpu_companions(const Contents& contents, Accelerator accelerator);

}  // namespace stackpin
