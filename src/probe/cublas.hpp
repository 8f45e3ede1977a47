#pragma once

// The part of cuBLAS that a burn uses. tests/probe/declarations.cc checks these lists against
// NVIDIA's cublas_api.h.

#include "probe/cuda.hpp"
#include "probe/text.hpp"

namespace stackpin::probe::cublas {

// clang-format off
#define STACKPIN_CUBLAS_CONSTANTS(X) \
  X(not_supported, 15, CUBLAS_STATUS_NOT_SUPPORTED) \
  X(as_given, 0, CUBLAS_OP_N) \
  X(any_algorithm, -1, CUBLAS_GEMM_DEFAULT) \
  X(fp32_values, 0, CUDA_R_32F) \
  X(fp64_values, 1, CUDA_R_64F) \
  X(fp16_values, 2, CUDA_R_16F) \
  X(fp32_sums, 68, CUBLAS_COMPUTE_32F) \
  X(fp64_sums, 70, CUBLAS_COMPUTE_64F)

#define STACKPIN_CUBLAS_FUNCTIONS(X) \
  X(create, cublasCreate_v2, (cuda::Handle*)) \
  X(multiply, cublasGemmEx, (cuda::Handle, int, int, int, int, int, const void*, const void*, int, \
                             int, const void*, int, int, const void*, void*, int, int, int, int))
// clang-format on

#define X(name, value, official) inline constexpr int name = value;
STACKPIN_CUBLAS_CONSTANTS(X)
#undef X

struct Api {
  explicit Api(const std::string& path) : library(path.c_str()) {}

  Library library;
#define X(name, symbol, parameters) Function<int parameters, not_supported> name{library, #symbol};
  STACKPIN_CUBLAS_FUNCTIONS(X)
#undef X
  cuda::Handle handle = nullptr;

  /// Queues c = a b, for square row-major matrices. `values` is the type of a and b.
  [[nodiscard]] int gemm(int values, cuda::Address a, cuda::Address b, cuda::Address c,
                         unsigned side) const;
};

/// What to open for each copy that a driver of this CUDA version could run, the newest first.
Strings find_copies(int cuda_version);

}  // namespace stackpin::probe::cublas
