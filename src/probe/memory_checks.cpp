#include <algorithm>

#include "probe/kernel_checks.hpp"

namespace stackpin::probe {
namespace {

/// Whether other work may have slowed a measurement. A context itself takes under 1 GiB.
bool has_other_user(Session& session) {
  std::size_t free = 0;
  std::size_t total = 0;
  session.call(session.api.memory_info, &free, &total);
  return session.attribute(cuda::integrated) == 0 &&
         free + (1024 * mebibyte) + (total / 20) < total;
}

}  // namespace

void check_memory(Session& session, bool thorough, Result& result) {
  // An integrated GPU's free memory is the host's, and a job that shares a GPU may need more.
  const bool shared = has_other_user(session);
  const bool take_most = thorough && !shared && session.attribute(cuda::integrated) == 0;
  const std::size_t most = session.free_memory() / mebibyte * 8 / 10 * mebibyte;
  const Buffer buffer(session, std::max(session.affordable(4096 * mebibyte), take_most ? most : 0));
  const Word seed = fresh_seed();
  // The second pattern is the inverse of the first, so that every bit holds both values.
  for (const Word each : {seed, ~seed}) {
    fill_with_pattern(session, buffer, each);
    if (const std::string wrong = verify_on_gpu(session, buffer, each); !wrong.empty()) {
      result.fail({"memory-error", "take this GPU out of service: its memory loses data"}, wrong);
      return;
    }
  }
  result.check.measurements["tested_bytes"] = static_cast<double>(buffer.bytes());
  result.pass(binary_size(buffer.bytes()) + " held a pattern and its inverse");
  if (thorough && shared) {
    result.check.detail += "; the rest was left for the process that shares this GPU";
  }
}

void check_device_copy(Session& session, Result& result) {
  const bool shared = has_other_user(session);
  // Far larger than any GPU's cache.
  const Buffer source(session, session.affordable(1024 * mebibyte));
  const Buffer destination(session, source.bytes());
  const Word seed = fresh_seed();
  fill_with_pattern(session, source, seed);
  const double seconds = session.best_time(5, [&] {
    session.call(session.api.copy, destination.address(), source.address(), source.bytes());
  });
  if (const std::string wrong = verify_on_gpu(session, destination, seed); !wrong.empty()) {
    result.fail(wrong_result(), wrong);
    return;
  }
  // Each byte is read and written, and memory moves data on both edges of its clock.
  const double rate = gigabytes_per_second(2 * source.bytes(), seconds);
  const double peak = 2e-6 * session.attribute(cuda::memory_kilohertz) *
                      session.attribute(cuda::memory_bus_bits) / 8;
  result.check.measurements["gb_per_second"] = rate;
  result.pass(fixed(rate, 0) + " GB/s");
  if (peak > 0) {
    result.check.measurements["peak_gb_per_second"] = peak;
    result.check.detail += cat(", ", fixed(100 * rate / peak, 0), "% of its peak");
  }
  if (shared) {
    result.remark(Severity::note, {"gpu-busy", "its speed was not compared with the others'"},
                  "another process is using this GPU");
  } else if (rate < 0.3 * peak && !session.gpu.mig && session.attribute(cuda::integrated) == 0) {
    result.remark(Severity::warning,
                  {"slow-gpu", "look at its clocks with `nvidia-smi -q -d CLOCK,PERFORMANCE`"},
                  result.check.detail);
  }
}

void check_host_copy(Session& session, Monitor& monitor, const Turns& turns, Result& result) {
  const Buffer buffer(session, session.affordable(64 * mebibyte));
  void* pinned = nullptr;
  const int status = session.ok() ? session.api.allocate_pinned(&pinned, buffer.bytes()) : 0;
  if (status == cuda::out_of_memory || status == cuda::system_call_failed) {
    session.give_up(
        {"no-pinned-memory",
         "the host's memory is short, not the GPU's: raise the memory limit of this job or "
         "container, and `ulimit -l`"},
        cat(binary_size(buffer.bytes()), " cannot be pinned: ", session.api.describe(status)));
  }
  session.record(session.api.allocate_pinned.name(), status);
  if (!session.ok()) {
    return;
  }
  const std::span words(static_cast<Word*>(pinned), buffer.words());
  const Word seed = fresh_seed();
  for (Word i = 0; i < words.size(); ++i) {
    words[i] = pattern(i, seed);
  }
  monitor.attach();
  double up = 0;
  double down = 0;
  // GPUs often share a PCIe switch, and would halve each other's figures.
  turns.take([&] {
    up = session.best_time(
        5, [&] { session.call(session.api.upload, buffer.address(), pinned, buffer.bytes()); });
    monitor.sample();
    std::ranges::fill(words, 0);
    down = session.best_time(
        5, [&] { session.call(session.api.download, pinned, buffer.address(), buffer.bytes()); });
    monitor.sample();
  });
  const std::string wrong = verify_on_host(words, seed);
  session.call(session.api.release_pinned, pinned);
  if (!wrong.empty()) {
    result.fail({"copy-error", "have the GPU reseated, and the host's memory tested"}, wrong);
    return;
  }
  const double to_gpu = gigabytes_per_second(buffer.bytes(), up);
  const double from_gpu = gigabytes_per_second(buffer.bytes(), down);
  monitor.note_host_bandwidth(std::max(to_gpu, from_gpu));
  result.check.measurements["to_gpu_gb_per_second"] = to_gpu;
  result.check.measurements["from_gpu_gb_per_second"] = from_gpu;
  result.pass(cat(fixed(to_gpu, 1), " GB/s to the GPU, ", fixed(from_gpu, 1), " GB/s back"));
}

}  // namespace stackpin::probe
