#pragma once

#include <string_view>
#include <vector>

#include "hardware/gpu_code.hpp"

namespace stackpin {

/// The same GPU code for several architectures: a CUDA fatbin, or a ROCm offload bundle.
struct CodeContainer {
  std::vector<GpuImage> images;
  /// Compilers also emit containers that define no kernel, for architectures nobody asked for.
  bool has_kernels = true;
};

/// Reads a section that is nothing but fatbins. Throws if it is damaged.
std::vector<CodeContainer> read_fatbins(std::string_view section);

/// Finds the fatbins that lie among other data.
std::vector<CodeContainer> search_fatbins(std::string_view section);

}  // namespace stackpin
