#include "probe/examination.hpp"

#include <algorithm>
#include <cstdlib>

#include "probe/diagnosis.hpp"
#include "probe/kernel_checks.hpp"
#include "probe/siblings.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

/// What the checks of one GPU share.
struct Bench {
  Session& session;
  Monitor& monitor;
  const Turns& turns;
  const Options& options;
};

struct KernelCheck {
  const char* name;
  void (*run)(Bench&, Result&);
};

template <void (*check)(Session&, Result&)>
void on_session(Bench& bench, Result& result) {
  check(bench.session, result);
}

std::vector<KernelCheck> kernel_checks(const Options& options) {
  if (options.passive) {
    return {};
  }
  std::vector<KernelCheck> checks = {{"launch",
                                      [](Bench& b, Result& result) {
                                        b.session.open();
                                        check_launch(b.session, result);
                                      }},
                                     {"atomics", on_session<check_atomics>},
                                     {"gemm-fp32", on_session<check_gemm_fp32>},
                                     {"gemm-fp64", on_session<check_gemm_fp64>},
                                     {"gemm-tensor", on_session<check_gemm_tensor>},
                                     {"memory",
                                      [](Bench& b, Result& result) {
                                        check_memory(b.session, b.options.burn_seconds > 0, result);
                                      }},
                                     {"device-copy", on_session<check_device_copy>},
                                     {"host-copy", [](Bench& b, Result& result) {
                                        check_host_copy(b.session, b.monitor, b.turns, result);
                                      }}};
  if (options.burn_seconds > 0) {
    checks.push_back({"burn", [](Bench& b, Result& result) {
                        check_burn(b.session, b.monitor, b.options.burn_seconds, result);
                      }});
  }
  return checks;
}

struct HealthCheck {
  const char* name;
  void (Monitor::*run)(Result&);
};

constexpr std::array<HealthCheck, 8> health_checks = {{{"ecc", &Monitor::check_ecc},
                                                       {"remapping", &Monitor::check_remapping},
                                                       {"recovery", &Monitor::check_recovery},
                                                       {"throttling", &Monitor::check_throttling},
                                                       {"pcie", &Monitor::check_pcie},
                                                       {"nvlink", &Monitor::check_nvlink},
                                                       {"fabric", &Monitor::check_fabric},
                                                       {"mig", &Monitor::check_mig}}};

void run_health_checks(const Channel& channel, const NvidiaGpu& gpu, Monitor& monitor) {
  for (const HealthCheck& check : health_checks) {
    perform(channel, check.name, gpu.device(),
            [&](Result& result) { (monitor.*check.run)(result); });
  }
}

void examine_gpu(const Channel& channel, const Host& host, const NvidiaGpu& gpu,
                 const Options& options, const Turns& turns) {
  show_only(host, {&gpu});
  // Pinned memory on another socket would make the link look slow.
  prefer_processors(
      first_line(cat(options.root, "/sys/bus/pci/devices/", gpu.pci_address, "/local_cpulist")));
  const cuda::Api api;
  Session session(api, gpu);
  Monitor monitor(host, gpu);
  Bench bench = {session, monitor, turns, options};
  for (const KernelCheck& check : kernel_checks(options)) {
    if (session.ok()) {
      perform(channel, check.name, gpu.device(), [&](Result& result) {
        check.run(bench, result);
        session.conclude(result);
      });
    }
  }
  // After the kernels, so that the counters include what they brought about.
  run_health_checks(channel, gpu, monitor);
}

/// Runs a job for each GPU, and adds what they report.
void run_for_each(const std::vector<const NvidiaGpu*>& gpus, double seconds, Results& results,
                  const std::function<void(const Channel&, const NvidiaGpu&)>& work,
                  const std::function<void()>& meanwhile = {}) {
  std::vector<Job> jobs(gpus.size());
  std::ranges::transform(gpus, jobs.begin(), [&](const NvidiaGpu* gpu) {
    return [&work, gpu](const Channel& channel) { work(channel, *gpu); };
  });
  const std::vector<ChildResult> children = run_children(jobs, seconds, meanwhile);
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    std::ranges::move(receive(children[i], gpus[i]->device()), std::back_inserter(results));
  }
}

}  // namespace

Results examine_gpus(const Host& host, const Options& options) {
  const bool can_run = !options.passive && (host.cuda.works() || may_be_one_gpus_fault(host));
  const Turns turns;
  Results reported;
  run_for_each(gpus_where(host, [&](const NvidiaGpu&) { return can_run; }),
               options.timeout_seconds + options.burn_seconds, reported,
               [&](const Channel& channel, const NvidiaGpu& gpu) {
                 examine_gpu(channel, host, gpu, options, turns);
               });
  // A GPU that hung, or that CUDA cannot start, is the one whose health matters most.
  const auto is_unasked = [&](const NvidiaGpu& gpu) {
    return find_result(reported, health_checks[0].name, gpu.device()) == nullptr;
  };
  run_for_each(gpus_where(host, is_unasked),
               options.passive ? options.timeout_seconds : std::min(options.timeout_seconds, 15.0),
               reported, [&](const Channel& channel, const NvidiaGpu& gpu) {
                 Monitor monitor(host, gpu);
                 run_health_checks(channel, gpu, monitor);
               });

  Results results;
  for (const NvidiaGpu& gpu : host.gpus()) {
    for (const KernelCheck& check : kernel_checks(options)) {
      results.push_back(result_or_skip(reported, check.name, gpu,
                                       can_run ? "an earlier check failed" : "CUDA cannot use it"));
    }
    for (const HealthCheck& check : health_checks) {
      results.push_back(result_or_skip(reported, check.name, gpu, "an earlier check failed"));
    }
    results.push_back(check_firmware(host, gpu));
    if (const Result* ending = find_result(reported, "process", gpu.device())) {
      results.push_back(*ending);
    }
  }
  compare_siblings(host.gpus(), results);
  return results;
}

void show_only(const Host& host, const std::vector<const NvidiaGpu*>& gpus) {
  Strings uuids;
  for (const NvidiaGpu* gpu : gpus) {
    if (gpu->reached_as.empty() && (gpu->mig || after(gpu->uuid, "-").empty())) {
      return;
    }
    uuids.push_back(gpu->reached_as.empty() ? gpu->uuid : gpu->reached_as);
  }
  if (!host.cuda.works() || gpus.size() < host.cuda.gpus.size()) {
    setenv("CUDA_VISIBLE_DEVICES", join(uuids, ",").c_str(), 1);
  }
}

Result result_or_skip(const Results& results, const char* name, const NvidiaGpu& gpu,
                      const char* reason) {
  if (const Result* result = find_result(results, name, gpu.device())) {
    return *result;
  }
  Result skipped = {{.name = name, .device = gpu.device()}};
  skipped.skip(reason);
  return skipped;
}

bool has_sound_kernels(const NvidiaGpu& gpu, const Options& options, const Results& results) {
  return has_passed(results, "launch", gpu.device()) &&
         std::ranges::all_of(kernel_checks(options), [&](const KernelCheck& check) {
           const Result* result = find_result(results, check.name, gpu.device());
           return result != nullptr && !result->failed();
         });
}

Results watch_link_errors(const Host& host, const Options& options,
                          const std::function<void()>& load) {
  Results results;
  run_for_each(
      gpus_where(host, [](const NvidiaGpu&) { return true; }), options.timeout_seconds, results,
      [&](const Channel& channel, const NvidiaGpu& gpu) {
        Monitor(host, gpu).watch_errors(channel);
      },
      load);
  return results;
}

}  // namespace stackpin::probe
