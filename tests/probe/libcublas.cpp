// A stand-in for cuBLAS, which multiplies on the CPU. Put build/standin/cublas on LD_LIBRARY_PATH.
// Its faults are FUNCTION=STATUS, and these two, which strike from the Nth product on:
// wrong-cublas=N and failing-cublas=N.

#include <cmath>
#include <vector>

#include "machine.hpp"
#include "probe/cublas.hpp"

namespace cublas = stackpin::probe::cublas;
namespace cuda = stackpin::probe::cuda;

#define X(name, symbol, parameters) extern "C" int symbol parameters;
STACKPIN_CUBLAS_FUNCTIONS(X)
#undef X

namespace {

constexpr int execution_failed = 13;

double from_half(unsigned bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 0x1fU);
  const double size = std::ldexp((bits & 0x3ffU) | (exponent == 0 ? 0 : 0x400U), exponent - 25);
  return (bits & 0x8000U) != 0 ? -size : size;
}

std::vector<double> read(const void* matrix, int type, std::size_t cells) {
  std::vector<double> values(cells);
  for (std::size_t i = 0; i < cells; ++i) {
    if (type == cublas::fp16_values) {
      values[i] = from_half(static_cast<const unsigned short*>(matrix)[i]);
    } else {
      values[i] = type == cublas::fp64_values ? static_cast<const double*>(matrix)[i]
                                              : static_cast<const float*>(matrix)[i];
    }
  }
  return values;
}

}  // namespace

int cublasCreate_v2(cuda::Handle* handle) {
  static int context = 0;
  *handle = &context;
  return static_cast<int>(standin::fault(__func__).value_or(0));
}

/// By columns, as cuBLAS's manual defines it, for square matrices.
int cublasGemmEx(cuda::Handle handle, int a_turned, int b_turned, int m, int n, int k,
                 const void* alpha, const void* a, int a_type, int a_step, const void* b,
                 int b_type, int b_step, const void* beta, void* c, int c_type, int c_step,
                 int sums, int) {
  static long products = 0;
  const auto strikes = [&](const char* name) {
    return products >= standin::fault(name).value_or(products + 1);
  };
  ++products;
  const bool is_double = a_type == cublas::fp64_values;
  if (handle == nullptr || a_turned + b_turned != 0 ||
      std::vector{n, k, a_step, b_step, c_step} != std::vector(5, m) || a_type != b_type ||
      c_type != (is_double ? cublas::fp64_values : cublas::fp32_values) ||
      sums != (is_double ? cublas::fp64_sums : cublas::fp32_sums) ||
      read(beta, c_type, 1)[0] != 0) {
    return cublas::not_supported;
  }
  if (strikes("failing-cublas")) {
    return execution_failed;
  }
  const auto side = static_cast<std::size_t>(m);
  const std::vector<double> left = read(a, a_type, side * side);
  const std::vector<double> right = read(b, b_type, side * side);
  const double scale = read(alpha, c_type, 1)[0];
  std::vector<double> product(side * side);
  product[7] = strikes("wrong-cublas") ? 1 : 0;
  for (std::size_t cell = 0; cell < side * side; ++cell) {
    const std::size_t column = cell / side * side;
    for (std::size_t row = 0; row < side; ++row) {
      product[column + row] += scale * left[(cell % side * side) + row] * right[cell];
    }
  }
  for (std::size_t i = 0; i < product.size(); ++i) {
    if (is_double) {
      static_cast<double*>(c)[i] = product[i];
    } else {
      static_cast<float*>(c)[i] = static_cast<float>(product[i]);
    }
  }
  return 0;
}
