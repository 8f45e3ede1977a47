#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "util/version.hpp"

namespace stackpin {

/// How many fatbins or bundles hold each set of images. The keys are from format_images().
using CodeCounts = std::map<std::string, std::size_t>;

/// A library that has kernels, or that uses the CUDA runtime.
struct GpuLibrary {
  std::string path;
  /// The major version of CUDA that it was built with. 0 if it does not show.
  unsigned cuda = 0;
  /// Only those with kernels.
  CodeCounts code;
  /// The code is still to be linked, so what finally runs cannot be seen.
  bool relocatable = false;

  bool operator==(const GpuLibrary&) const = default;
};

/// The newest version of a system library that a package needs, and a file that needs it.
struct RuntimeNeed {
  Version version;
  std::string path;

  bool operator==(const RuntimeNeed&) const = default;
};

struct UnreadableFile {
  std::string path;
  std::string cause;
  bool corrupt = false;

  bool operator==(const UnreadableFile&) const = default;
};

/// A compiler that makes kernels at run time.
struct GpuCompiler {
  /// "ptxas", "NVRTC" or "NVVM".
  std::string kind;
  std::string path;
  /// The architectures that it names, such as 90 for 9.0.
  std::set<unsigned> architectures;

  bool operator==(const GpuCompiler&) const = default;
};

/// All that decides whether one wheel runs on a GPU, a driver and a C library. It is small enough
/// to keep in a lock, and to ship.
struct WheelFacts {
  std::vector<GpuLibrary> gpu;
  /// By the prefix of its symbol versions: GLIBC and GLIBCXX.
  std::map<std::string, RuntimeNeed> runtimes;
  std::vector<UnreadableFile> unreadable;
  std::vector<GpuCompiler> compilers;
  /// Libraries that ask for an executable stack.
  std::set<std::string> executable_stack;
  /// For a package with GPU code: the frameworks that it depends on, or is linked to.
  std::set<std::string> frameworks;

  bool operator==(const WheelFacts&) const = default;
};

/// Raised whenever a scan or a check of linkage would give another result for the same wheels.
/// `lock` measures facts of another version again. Until then, an older lock's still serve.
inline constexpr int facts_version = 2;

}  // namespace stackpin
