#pragma once

// Matrix products on whole numbers that are small enough for every sum to be exact, in any order.
// So there is no tolerance to choose, and one wrong bit is a failure.

#include <algorithm>
#include <bit>

#include "probe/cublas.hpp"
#include "probe/kernel_checks.hpp"

namespace stackpin::probe {

struct Kernel {
  const char* name;
  unsigned threads;
  /// Inputs have this many bits and a sign. A sum has twice as many, and up to 13 more.
  unsigned bits;
  /// The inputs' type, as cuBLAS names it.
  int values;
  /// The longest side for cuBLAS. Above it, the host would take long to check the result.
  unsigned longest_side;
};

inline constexpr Kernel fp32 = {"gemm_fp32", block_threads, 5, cublas::fp32_values, 8192};
inline constexpr Kernel fp64 = {"gemm_fp64", block_threads, 20, cublas::fp64_values, 4096};
inline constexpr Kernel tensor = {"gemm_tensor", tensor_block_threads, 4, cublas::fp16_values,
                                  8192};

template <typename Input>
Input convert(std::int64_t value) {
  if constexpr (std::is_same_v<Input, Half>) {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    const std::uint32_t size = ((bits & 0x7fffffffU) >> 13U) - ((127U - 15U) << 10U);
    return value == 0 ? 0 : static_cast<Half>(((bits >> 16U) & 0x8000U) | size);
  } else {
    return static_cast<Input>(value);
  }
}

/// A product of two random matrices, on the GPU. Without `library`, our own kernel computes it.
template <typename Input, typename Output>
class Product {
 public:
  Product(Session& session, const Kernel& kernel, const cublas::Api* library = nullptr)
      : m_session(session),
        m_kernel(kernel),
        m_library(library),
        m_side(choose_side()),
        m_a(session, cells() * sizeof(Input)),
        m_b(session, cells() * sizeof(Input)),
        m_c(session, cells() * sizeof(Output)) {
    std::vector<Input> values(cells());
    for (const Buffer* matrix : {&m_a, &m_b}) {
      for (std::size_t i = 0; i < cells(); ++i) {
        values[i] = convert<Input>(matrix == &m_a ? a(i) : b(i));
      }
      matrix->write(values);
    }
  }

  [[nodiscard]] std::size_t side() const { return m_side; }
  [[nodiscard]] std::size_t cells() const { return side() * side(); }
  [[nodiscard]] double gigaflops(double seconds) const {
    return 2e-9 * static_cast<double>(cells() * side()) / seconds;
  }
  [[nodiscard]] const Buffer& output() const { return m_c; }

  void compute_into(const Buffer& output) const {
    if (m_library != nullptr) {
      const int status = m_session.ok() ? m_library->gemm(m_kernel.values, m_a.address(),
                                                          m_b.address(), output.address(), m_side)
                                        : 0;
      if (status != 0) {
        m_session.call(m_session.api.synchronize);
        m_session.give_up({"driver-error", "look for an Xid in `dmesg`, and reset the GPU"},
                          cat("cublasGemmEx gave status ", status));
      }
      return;
    }
    const unsigned tiles = m_side / gemm_tile;
    m_session.launch(m_kernel.name, tiles * tiles, m_kernel.threads, m_a.address(), m_b.address(),
                     output.address(), m_side);
  }

  /// Says what is wrong with output(). By Freivalds's method, each row of C x is compared with
  /// that of A (B x). That takes n squared steps and, as x is odd, misses no lone wrong cell.
  [[nodiscard]] std::string verify() const {
    const std::vector<Output> c = m_c.template read<Output>(cells());
    const auto x = [&](std::size_t j) { return pattern(j, ~m_seed) | 1U; };
    std::vector<Word> bx(side());
    for (std::size_t k = 0; k < side(); ++k) {
      for (std::size_t j = 0; j < side(); ++j) {
        bx[k] += static_cast<Word>(b((k * side()) + j)) * x(j);
      }
    }
    for (std::size_t row = 0; row < side(); ++row) {
      Word difference = 0;
      bool whole = true;
      for (std::size_t j = 0; j < side(); ++j) {
        const Output cell = c[(row * side()) + j];
        const std::int64_t value =
            cell > -1e18 && cell < 1e18 ? static_cast<std::int64_t>(cell) : 0;
        whole &= static_cast<Output>(value) == cell;
        difference +=
            (static_cast<Word>(value) * x(j)) - (static_cast<Word>(a((row * side()) + j)) * bx[j]);
      }
      if (difference != 0 || !whole) {
        return describe_row(c, row);
      }
    }
    return "";
  }

 private:
  [[nodiscard]] unsigned choose_side() const {
    const unsigned filling = m_session.blocks() / 8 * gemm_tile;
    if (m_library == nullptr) {
      return std::min(filling, 2048U);
    }
    unsigned length = std::min(2 * filling, m_kernel.longest_side);
    // A burn has two inputs and two results.
    const std::size_t room = m_session.free_memory() / 2;
    while (length > gemm_tile &&
           std::size_t{2} * length * length * (sizeof(Input) + sizeof(Output)) > room) {
      length -= gemm_tile;
    }
    return length;
  }

  [[nodiscard]] std::int64_t a(std::size_t index) const {
    const Word random = pattern(index, m_seed) * 0xd1342543de82ef95ULL;
    return static_cast<std::int64_t>(random >> (63 - m_kernel.bits)) -
           static_cast<std::int64_t>(Word{1} << m_kernel.bits);
  }

  [[nodiscard]] std::int64_t b(std::size_t index) const { return a(cells() + index); }

  [[nodiscard]] std::string describe_row(const std::vector<Output>& c, std::size_t row) const {
    for (std::size_t column = 0; column < side(); ++column) {
      std::int64_t expected = 0;
      for (std::size_t k = 0; k < side(); ++k) {
        expected += a((row * side()) + k) * b((k * side()) + column);
      }
      if (const Output got = c[(row * side()) + column]; got != static_cast<Output>(expected)) {
        return cat("the product is wrong at row ", row, ", column ", column, ": ", fixed(got, 3),
                   " in place of ", expected);
      }
    }
    return cat("the product is wrong in row ", row);
  }

  Session& m_session;
  Kernel m_kernel;
  const cublas::Api* m_library;
  unsigned m_side;
  Word m_seed = fresh_seed();
  Buffer m_a;
  Buffer m_b;
  Buffer m_c;
};

inline bool has_tensor_cores(const Session& session) {
  return session.gpu.major >= 7;
}

}  // namespace stackpin::probe
