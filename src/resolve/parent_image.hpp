#pragma once

#include "binary/package_facts.hpp"
#include "context/context.hpp"
#include "model/lock.hpp"

#include <functional>

namespace stackpin {

/// The packages of a parent image's Python.
struct ParentImage {
  /// With all but what depends on the overrides.
  ImageEnvironment environment;
  std::vector<PackageFacts> packages;
  /// The paths whose removal uninstalls these packages.
  std::function<Strings(const Strings& names)> paths_of;
};

/// Reads what the first python3 on the base's PATH has installed. It needs all the base's layers.
ParentImage read_parent_image(Lock lock, const Context& context);

}  // namespace stackpin
