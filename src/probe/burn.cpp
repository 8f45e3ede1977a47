#include "probe/product.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

/// A library may be too old or too new for the GPU, which is no fault of the GPU.
int try_out(Session& session, cublas::Api& library) {
  constexpr unsigned side = gemm_tile;
  const Buffer input(session, std::size_t{side} * side * sizeof(double));
  const Buffer output(session, input.bytes());
  int status = session.ok() ? library.create(&library.handle) : cublas::not_supported;
  for (const Kernel& kernel : {fp64, fp32, tensor}) {
    if (status == 0 && (kernel.values != tensor.values || has_tensor_cores(session))) {
      status =
          library.gemm(kernel.values, input.address(), input.address(), output.address(), side);
    }
  }
  return status;
}

std::optional<cublas::Api> open_cublas(Session& session, Result& result) {
  int version = 0;
  session.call(session.api.version, &version);
  std::string refusal;
  for (const std::string& path : cublas::find_copies(version)) {
    cublas::Api library(path);
    if (!library.library.error().empty()) {
      refusal = contains(path, "/") ? library.library.error() : refusal;
    } else if (const int status = try_out(session, library); status != 0) {
      refusal = cat(real_path(library.library.path_of("cublasGemmEx")), " gave status ", status);
    } else {
      return library;
    }
  }
  if (!refusal.empty()) {
    result.remark(Severity::note,
                  {"light-burn", "use a cuBLAS that is made for this GPU and driver"},
                  "cuBLAS cannot be used, so the load was light: " + refusal);
  }
  return std::nullopt;
}

struct Burn {
  Session& session;
  Monitor& monitor;
  const cublas::Api* library;
  Word rounds = 0;
  /// Of the last kind of product, once the GPU is hot.
  double gigaflops = 0;

  /// Repeats a product for that long, after the host has checked it. Says what went wrong.
  template <typename Input, typename Output>
  std::string repeat(const Kernel& kernel, double duration) {
    const Product<Input, Output> product(session, kernel, library);
    // cuBLAS loads a kernel when it first needs it.
    const double seconds = session.best_time(library == nullptr ? 1 : 2,
                                             [&] { product.compute_into(product.output()); });
    if (const std::string wrong = product.verify(); !wrong.empty()) {
      return cat(kernel.name, ": ", wrong);
    }
    // Enough work is queued to keep the GPU busy while NVML is asked.
    const int batch = std::clamp(static_cast<int>(0.1 / seconds), 1, 64);
    const Buffer again(session, product.output().bytes());
    const Buffer tally(session, sizeof(Mismatches));
    tally.write<Mismatches>({{}});
    const double deadline = now() + duration;
    do {
      for (int i = 0; i < batch; ++i, ++rounds) {
        again.spoil();
        product.compute_into(again);
        session.launch("compare", session.blocks(), block_threads, again.address(),
                       product.output().address(), again.words(), tally.address());
      }
      monitor.sample();
      if (const Word wrong = tally.read<Mismatches>(1).front().count; wrong != 0) {
        return cat(kernel.name, ": ", count_of(wrong, "word"), " of the product changed by round ",
                   rounds);
      }
    } while (session.ok() && now() < deadline);
    gigaflops = product.gigaflops(session.best_time(2, [&] { product.compute_into(again); }));
    return "";
  }
};

}  // namespace

void check_burn(Session& session, Monitor& monitor, double seconds, Result& result) {
  const std::optional<cublas::Api> library = open_cublas(session, result);
  Burn burn = {session, monitor, library ? &*library : nullptr};
  // The tensor cores draw the most power, and most GPUs have few units for FP64.
  const double tensor_share = has_tensor_cores(session) ? 0.6 : 0;
  std::string wrong = burn.repeat<double, double>(fp64, 0.1 * seconds);
  if (wrong.empty()) {
    wrong = burn.repeat<float, float>(fp32, (0.9 - tensor_share) * seconds);
  }
  if (wrong.empty() && has_tensor_cores(session)) {
    wrong = burn.repeat<Half, float>(tensor, tensor_share * seconds);
  }
  auto& figures = result.check.measurements;
  figures["products"] = static_cast<double>(burn.rounds);
  if (!wrong.empty()) {
    result.fail(wrong_result(), wrong);
    return;
  }
  figures["gflops"] = burn.gigaflops;
  result.pass(cat(count_of(burn.rounds, "product"), " came out the same, at ",
                  fixed(burn.gigaflops, 0), " GFLOP/s"));
  if (monitor.watts() != 0) {
    figures["watts"] = monitor.watts();
    result.check.detail += cat(" and up to ", monitor.watts(), " W");
  }
  result.check.detail += library ? ", with " + real_path(library->library.path_of("cublasGemmEx"))
                                 : "; without cuBLAS, the load was light";
}

}  // namespace stackpin::probe
