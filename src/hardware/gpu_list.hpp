#pragma once

#include <string_view>
#include <vector>

#include "hardware/target.hpp"
#include "util/text.hpp"

namespace stackpin {

/// Reads one GPU, a family, or a list as TORCH_CUDA_ARCH_LIST has it: "8.0;9.0a+PTX", "Ampere".
std::vector<Gpu> parse_gpus(std::string_view text);

/// All that `texts` name, in a Target's order.
std::vector<Gpu> parse_all_gpus(const Strings& texts);

}  // namespace stackpin
