#pragma once

#include <cstdint>
#include <string>

#include "hardware/target.hpp"
#include "model/support.hpp"
#include "model/wheel_facts.hpp"

namespace stackpin {

/// The oldest driver that something works with, and why.
struct DriverNeed {
  enum class Cause : std::uint8_t { nothing, cuda, zstd, ptx };

  unsigned branch = 0;
  Cause cause = Cause::nothing;
  /// CUDA's major version, or the PTX version (87 for 8.7).
  unsigned version = 0;
};

/// How one library runs on one GPU, given a new enough driver.
struct Coverage {
  Support support = Support::none;
  /// Of its fatbins with kernels.
  std::size_t usable = 0;
  std::size_t total = 0;
  DriverNeed driver;
};

/// Neither "every fatbin must fit" nor "any will do" is right. Libraries hold fatbins for single
/// architectures, which host code picks among, and strays for architectures long dropped. So a
/// library is judged by its core: the fatbins that were built for the most GPU generations.
Coverage cover(const GpuLibrary& library, const Gpu& gpu);

/// Whether all its kernels are tied to the architectures of one generation, as sm_100a is.
bool is_for_one_generation(const WheelFacts& facts);

/// What the core was built for: "sm_70 sm_80 sm_90a compute_90".
std::string core_architectures(const GpuLibrary& library);

}  // namespace stackpin
