#pragma once

#include "context/context.hpp"
#include "engine/engine.hpp"
#include "fetch/source_tree.hpp"
#include "model/lock.hpp"
#include "sources/build_log.hpp"
#include "sources/build_plan.hpp"

namespace stackpin {

struct BuiltWheel {
  fs::path path;
  /// The build's own requirements, as they were installed.
  PackageVersions tools;
  /// As in Source.
  PackageVersions conda;
  PackageVersions system;
};

/// One source's build, wherever it runs.
struct BuildJob {
  const Lock& lock;
  SourceTree& tree;
  const BuildPlan& plan;
  /// What an earlier build of it had is taken again where it fits.
  const Source& earlier;
  /// The folder for the wheel.
  fs::path output;
  BuildLog& log;
};

/// The container's image is a stack like any other: the lock's base and Python, a compiler, and
/// what the plan asks for.
BuiltWheel build_in_container(const BuildJob& job, const Engine& engine, const Context& context);

}  // namespace stackpin
