#pragma once

#include "probe/host.hpp"
#include "probe/result.hpp"

namespace stackpin::probe {

/// Kernels and health on every GPU at once, each in a process of its own.
Results examine_gpus(const Host& host, const Options& options);

/// A copy from each GPU that has passed so far to each of the others.
Results examine_peers(const Host& host, const Options& options, const Results& so_far);

/// Runs `load`, and judges the errors that each GPU's links counted meanwhile.
Results watch_link_errors(const Host& host, const Options& options,
                          const std::function<void()>& load);

template <typename Predicate>
std::vector<const NvidiaGpu*> gpus_where(const Host& host, Predicate wanted) {
  std::vector<const NvidiaGpu*> gpus;
  for (const NvidiaGpu& gpu : host.gpus()) {
    if (wanted(gpu)) {
      gpus.push_back(&gpu);
    }
  }
  return gpus;
}

bool has_sound_kernels(const NvidiaGpu& gpu, const Options& options, const Results& results);

/// In a child: keeps the driver away from the other GPUs, one of which may hang it.
void show_only(const Host& host, const std::vector<const NvidiaGpu*>& gpus);

Result result_or_skip(const Results& results, const char* name, const NvidiaGpu& gpu,
                      const char* reason);

}  // namespace stackpin::probe
