#pragma once

#include <map>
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

/// All that decides whether one wheel runs on a GPU, a driver and a C library. It is small enough
/// to keep in a lock, and to ship.
struct WheelFacts {
  std::vector<GpuLibrary> gpu;
  /// By the prefix of its symbol versions: GLIBC and GLIBCXX.
  std::map<std::string, RuntimeNeed> runtimes;
  std::vector<UnreadableFile> unreadable;

  bool operator==(const WheelFacts&) const = default;
};

/// Raised whenever a scan or a check of linkage would give another result for the same wheels.
/// Facts of another version, in a cache or a lock, are measured again.
inline constexpr int facts_version = 1;

}  // namespace stackpin
