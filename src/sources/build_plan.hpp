#pragma once

#include <map>

#include "model/lock.hpp"
#include "util/file.hpp"

namespace stackpin {

/// What a source shows of its build, besides the requirements that it declares.
struct SourceNeeds {
  /// The frameworks that it is built against, whether it declares them or only imports them.
  Strings frameworks;
  /// With what a build script that imports a framework takes for granted.
  Strings requirements;
  bool has_code_to_compile = false;
  bool uses_cuda = false;
};

SourceNeeds inspect_source(const fs::path& project, Strings declared);

/// All that a build gets, besides the lock's base and Python.
struct BuildPlan {
  Strings requirements;
  std::map<std::string, std::string> environment;
  Strings conda;
  Strings system;
  /// It compiles kernels for the stack's target.
  bool is_for_gpus = false;
  /// `conda` has a CUDA toolkit for it.
  bool has_conda_toolkit = false;
};

/// The lock's packages are those that the wheel is to run with. Only their versions count.
BuildPlan plan_build(const Lock& lock, const std::string& name, const SourceNeeds& needs);

/// Whether a wheel was built with the plan for a target's GPUs.
bool was_built_for_gpus(const Source& source);

/// Those of a framework's packages whose version an extension must be built against.
const Strings& abi_packages();

}  // namespace stackpin
