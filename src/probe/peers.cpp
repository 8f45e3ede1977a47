// Copies between every pair of GPUs, in both directions.

#include <algorithm>

#include "hardware/copies.hpp"
#include "probe/examination.hpp"
#include "probe/kernel_checks.hpp"
#include "probe/ptx.hpp"
#include "probe/siblings.hpp"

namespace stackpin::probe {
namespace {

using Gpus = std::vector<const NvidiaGpu*>;

struct Copy {
  bool is_direct = false;
  double rate = 0;
  /// What arrived wrong.
  std::string damage;
};

std::string measurement_for(const NvidiaGpu& destination) {
  return cat("to_gpu_", destination.index, "_gb_per_second");
}

/// In the source's context.
bool enable_peer(Session& source, const Session& destination) {
  int possible = 0;
  source.call(source.api.can_access_peer, &possible, source.device(), destination.device());
  if (possible == 0) {
    return false;
  }
  const int status = source.api.enable_peer(destination.context(), 0);
  const bool is_on = status == 0 || status == cuda::peer_access_already_enabled;
  if (!is_on && status != cuda::peer_access_unsupported && status != cuda::too_many_peers) {
    source.record(source.api.enable_peer.name(), status);
  }
  return is_on;
}

Copy copy_between(Session& source, Session& destination) {
  const cuda::Api& api = source.api;
  const auto enter = [&](Session& session) { session.call(api.set_context, session.context()); };
  const Word seed = fresh_seed();
  enter(destination);
  const std::size_t room = destination.affordable(256 * mebibyte);
  enter(source);
  Copy copy = {.is_direct = enable_peer(source, destination)};
  const Buffer sent(source, source.affordable(room));
  fill_with_pattern(source, sent, seed);
  enter(destination);
  const Buffer received(destination, sent.bytes());
  destination.call(api.synchronize);
  if (!destination.ok()) {
    return copy;
  }
  enter(source);
  const double seconds = source.best_time(3, [&] {
    source.call(api.copy_to_peer, received.address(), destination.context(), sent.address(),
                source.context(), sent.bytes());
  });
  source.call(api.synchronize);
  enter(destination);
  copy.rate = gigabytes_per_second(sent.bytes(), seconds);
  copy.damage = verify_on_gpu(destination, received, seed);
  return copy;
}

void note_copy(const Copy& copy, const NvidiaGpu& destination, Result& result) {
  const std::string route =
      cat("to ", destination.device(), copy.is_direct ? ", directly" : ", through the host");
  auto& figures = result.check.measurements;
  if (!copy.damage.empty()) {
    result.fail({"copy-error",
                 "on PCIe, turn off ACS or put the IOMMU in passthrough mode; until then, set "
                 "NCCL_P2P_DISABLE=1"},
                cat(route, ": ", copy.damage));
    return;
  }
  figures[measurement_for(destination)] = copy.rate;
  const auto [slowest, is_first] = figures.emplace(copies::between_gpus.measurement, copy.rate);
  if (is_first || copy.rate < slowest->second) {
    slowest->second = copy.rate;
    if (!result.failed()) {
      result.pass(cat("the slowest is ", route, ", ", fixed(copy.rate, 1), " GB/s"));
    }
  }
}

void copy_to_all(Session& source, std::vector<Session>& sessions, bool in_fabric, Result& result) {
  result.skip("no other GPU is fit to copy to");
  Strings indirect;
  for (Session& destination : sessions) {
    if (&destination == &source || !source.ok() || !destination.ok()) {
      continue;
    }
    const Copy copy = copy_between(source, destination);
    if (!destination.ok()) {
      result.fail(destination.trouble(),
                  cat("to ", destination.gpu.device(), ": ", destination.failure()));
    } else if (source.ok()) {
      note_copy(copy, destination.gpu, result);
      if (!copy.is_direct) {
        indirect.push_back(destination.gpu.device());
      }
    }
  }
  if (in_fabric && !indirect.empty()) {
    // Two GPUs may have been put in different partitions on purpose.
    result.report(sessions.size() > 3 ? Severity::error : Severity::warning,
                  {"fabric-degraded",
                   "`nvidia-smi topo -p2p n` shows which pairs; read the fabric manager's log"},
                  cat("copies to ", join(indirect, ", "),
                      " go through the host, although the GPUs are part of a fabric"));
  }
  source.call(source.api.set_context, source.context());
  source.conclude(result);
}

void copy_all_pairs(const Channel& channel, const Gpus& gpus, bool in_fabric) {
  const cuda::Api api;
  std::vector<Session> sessions;
  sessions.reserve(gpus.size());
  for (const NvidiaGpu* gpu : gpus) {
    sessions.emplace_back(api, *gpu).open();
    sessions.back().load(general_ptx());
  }
  for (Session& source : sessions) {
    perform(channel, "peer-copy", source.gpu.device(),
            [&](Result& result) { copy_to_all(source, sessions, in_fabric, result); });
  }
}

/// Switches give every pair the same speed. Elsewhere it depends on where the two GPUs sit.
void compare_pairs(const Gpus& gpus, Results& results) {
  struct Pair {
    Result* source;
    const NvidiaGpu* destination;
    double rate;
  };
  std::vector<Pair> pairs;
  for (Result& result : results) {
    for (const NvidiaGpu* gpu : gpus) {
      const auto found = result.check.measurements.find(measurement_for(*gpu));
      if (found != result.check.measurements.end()) {
        pairs.push_back({&result, gpu, found->second});
      }
    }
  }
  std::vector<double> rates(pairs.size());
  std::ranges::transform(pairs, rates.begin(), &Pair::rate);
  std::ranges::sort(rates);
  for (const Pair& pair : pairs) {
    const double usual = rates[rates.size() / 2];
    if (pair.rate < usual * copies::between_gpus.slow_below) {
      pair.source->report(
          pair.rate < usual / 3 && gpus.size() > 3 ? Severity::error : Severity::warning,
          {"slow-link", inspect_nvlinks},
          cat(fixed(pair.rate, 1), " GB/s to ", pair.destination->device(),
              ", where other pairs have ", fixed(usual, 1)));
    }
  }
}

Results examine_pairs(const Host& host, const Gpus& fit, const Options& options,
                      const Results& so_far) {
  const bool in_fabric =
      host.machine.has_nvswitch || std::ranges::all_of(fit, [&](const NvidiaGpu* gpu) {
        return has_passed(so_far, "fabric", gpu->device());
      });
  const Job job = [&](const Channel& channel) {
    show_only(host, fit);
    copy_all_pairs(channel, fit, in_fabric);
  };
  // The pairs grow with the square of the GPUs.
  const double seconds =
      options.timeout_seconds * std::max(static_cast<double>(fit.size()) / 8, 1.0);
  Results reported = receive(run_children({job}, seconds).front(), "");
  if (in_fabric &&
      std::ranges::none_of(fit, [&](const NvidiaGpu* gpu) { return is_shared(so_far, *gpu); })) {
    compare_pairs(fit, reported);
  }
  return reported;
}

}  // namespace

Results examine_peers(const Host& host, const Options& options, const Results& so_far) {
  if (host.gpus().size() < 2) {
    return {};
  }
  const Gpus fit = gpus_where(host, [&](const NvidiaGpu& gpu) {
    return !gpu.mig && has_sound_kernels(gpu, options, so_far);
  });
  const Results reported = fit.size() > 1 ? examine_pairs(host, fit, options, so_far) : Results();
  Results results;
  for (const NvidiaGpu& gpu : host.gpus()) {
    const char* reason =
        fit == Gpus{&gpu} ? "no other GPU is fit to copy to" : "an earlier check failed";
    results.push_back(result_or_skip(reported, "peer-copy", gpu,
                                     gpu.mig ? "MIG instances have no peers" : reason));
  }
  if (const Result* ending = find_result(reported, "process", "")) {
    results.push_back(*ending);
  }
  return results;
}

}  // namespace stackpin::probe
