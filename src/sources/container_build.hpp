#pragma once

#include "context/context.hpp"
#include "engine/engine.hpp"
#include "fetch/source_tree.hpp"
#include "model/lock.hpp"

namespace stackpin {

struct BuiltWheel {
  fs::path path;
  /// The build's own requirements, as they were installed.
  PackageVersions tools;
};

/// Builds a wheel into the folder `output`. The container's image is a stack like any other: the
/// lock's base and Python, a compiler, and the build's requirements at the `preferred` versions.
BuiltWheel build_in_container(const Lock& lock, SourceTree& tree, const PackageVersions& preferred,
                              const Engine& engine, const fs::path& output, const Context& context);

}  // namespace stackpin
