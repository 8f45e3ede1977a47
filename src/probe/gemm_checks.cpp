#include "probe/product.hpp"
#include "probe/ptx.hpp"

namespace stackpin::probe {
namespace {

template <typename Input, typename Output>
void check_product(Session& session, const Kernel& kernel, Result& result) {
  const Product<Input, Output> product(session, kernel);
  const double seconds = session.best_time(2, [&] { product.compute_into(product.output()); });
  if (const std::string wrong = product.verify(); !wrong.empty()) {
    result.fail(wrong_result(), wrong);
    return;
  }
  const double rate = product.gigaflops(seconds);
  result.check.measurements["gflops"] = rate;
  result.pass(cat(product.side(), " x ", product.side(), " exact, ", fixed(rate, 0), " GFLOP/s"));
}

}  // namespace

void check_gemm_fp32(Session& session, Result& result) {
  check_product<float, float>(session, fp32, result);
}

void check_gemm_fp64(Session& session, Result& result) {
  check_product<double, double>(session, fp64, result);
}

void check_gemm_tensor(Session& session, Result& result) {
  if (!has_tensor_cores(session)) {
    result.skip("tensor cores came with compute capability 7.0");
    return;
  }
  session.load(tensor_ptx());
  check_product<Half, float>(session, tensor, result);
}

}  // namespace stackpin::probe
