#pragma once

#include <optional>
#include <vector>

#include "audit/coverage.hpp"
#include "model/lock.hpp"
#include "model/support.hpp"

namespace stackpin {

/// A library that does not wholly run on a GPU.
struct Fault {
  const GpuLibrary* library;
  Coverage coverage;
  /// The kernels are there, and the driver is too old for them.
  bool is_the_drivers = false;
  /// It takes the package down with it, rather than some operators.
  bool is_fatal = false;
};

struct PackageSupport {
  Gpu gpu;
  /// The branch that it was judged with. 0 for any.
  unsigned driver = 0;
  Support support = Support::native;
  std::vector<Fault> faults;
  /// With this driver, no fault is the driver's. Nothing if the package cannot run on this GPU.
  std::optional<unsigned> oldest_driver;
  /// With this one, no fatal fault is.
  unsigned oldest_working_driver = 0;
};

/// A package fails on a GPU when an essential library does, or all do. Otherwise a library that
/// fails costs only its own operators. `package` must have facts, and outlive the result.
PackageSupport judge_package(const LockedPackage& package, const Gpu& gpu, unsigned driver,
                             bool is_fast_path = false);

/// One finding for each kind of fault, however many GPUs and libraries have it alike.
std::vector<Finding> describe_faults(const LockedPackage& package,
                                     const std::vector<PackageSupport>& columns);

/// The same for libraries that differ only in their numbers, such as one build for each CUDA.
/// A package loads one of such variants, so it is enough that one works.
std::string variant_key(const std::string& path);

}  // namespace stackpin
