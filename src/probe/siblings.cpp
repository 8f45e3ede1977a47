#include "probe/siblings.hpp"

#include <algorithm>
#include <array>

#include "hardware/copies.hpp"
#include "probe/health.hpp"

namespace stackpin::probe {
namespace {

struct Comparison {
  const char* check;
  const char* measurement;
  const char* unit;
  /// Fractions of the siblings' figure.
  double warn_below;
  double fail_below;
  const char* code;
  const char* hint;
};

constexpr const char* reseat = "unless its slot is slower by design, have the GPU reseated";

constexpr Comparison speed_of(const CopyKind& copy, const char* unit, double fail_below,
                              const char* code, const char* hint) {
  return {copy.check, copy.measurement, unit, copy.slow_below, fail_below, code, hint};
}

// A peer copy's speed depends on which two GPUs it joins, so peers.cpp compares those.
constexpr std::array<Comparison, 6> comparisons = {{
    speed_of(copies::within_gpu, "GB/s", 0.5, "slow-gpu",
             "look at its clocks with `nvidia-smi -q -d CLOCK,PERFORMANCE`"),
    speed_of(copies::to_gpu, "GB/s to the GPU", 0.33, "slow-link", reseat),
    speed_of(copies::from_gpu, "GB/s from the GPU", 0.33, "slow-link", reseat),
    {"nvlink", "active_links", "active links", 1, 1, "nvlink-down", inspect_nvlinks},
    {"burn", "gflops", "GFLOP/s", 0.8, 0.5, "slow-gpu",
     "look at its clocks and its power limit with `nvidia-smi -q -d CLOCK,POWER`"},
    {"pcie", "idle_lanes", "lanes", 1, 0, "slow-link", reseat},
}};

bool has_finding(const Result& result, std::string_view code) {
  return std::ranges::find(result.findings, code, &Finding::code) != result.findings.end();
}

struct Entry {
  const NvidiaGpu* gpu;
  Result* result;
  double value;
};

std::vector<Entry> entries_for(const Comparison& comparison, const std::vector<NvidiaGpu>& gpus,
                               Results& results) {
  std::vector<Entry> entries;
  for (const NvidiaGpu& gpu : gpus) {
    const bool busy = is_shared(results, gpu);
    for (Result& result : results) {
      const auto found = result.check.measurements.find(comparison.measurement);
      if (!busy && !gpu.mig && result.check.device == gpu.device() &&
          result.check.name == comparison.check && found != result.check.measurements.end()) {
        entries.push_back({&gpu, &result, found->second});
      }
    }
  }
  return entries;
}

void judge(const Comparison& comparison, const Entry& entry, std::vector<double> others) {
  std::ranges::sort(others);
  const double usual = others[(others.size() - 1) / 2];
  if (usual == 0) {
    return;
  }
  Result& result = *entry.result;
  const double share = entry.value / usual;
  const int decimals = comparison.warn_below == 1 ? 0 : 1;
  const std::string message = cat(fixed(entry.value, decimals), " ", comparison.unit,
                                  ", where its siblings have ", fixed(usual, decimals));
  const Trouble trouble = {comparison.code, comparison.hint};
  // Slots and bridges may differ by design, so a failure takes three siblings or more, of which
  // nearly all do far better.
  const double lower_quartile = others[(others.size() - 1) / 4];
  if (entry.value < comparison.fail_below * lower_quartile && others.size() >= 3 &&
      !result.failed()) {
    std::erase_if(result.findings, [&](const Finding& each) { return each.code == trouble.code; });
    result.fail(trouble, message);
  } else if (share < comparison.warn_below && !has_finding(result, comparison.code)) {
    result.remark(Severity::warning, trouble, message);
  }
  if (result.check.measurements.emplace("siblings_percent", 100 * share).second &&
      result.check.status == CheckStatus::pass) {
    result.check.detail += cat("; ", fixed(100 * share, 0), "% of its siblings");
  }
}

}  // namespace

void compare_siblings(const std::vector<NvidiaGpu>& gpus, Results& results) {
  for (const Comparison& comparison : comparisons) {
    const std::vector<Entry> entries = entries_for(comparison, gpus, results);
    for (const Entry& entry : entries) {
      std::vector<double> others;
      for (const Entry& other : entries) {
        if (&other != &entry && other.gpu->name == entry.gpu->name) {
          others.push_back(other.value);
        }
      }
      if (!others.empty()) {
        judge(comparison, entry, others);
      }
    }
  }
}

bool is_shared(const Results& results, const NvidiaGpu& gpu) {
  return std::ranges::any_of(results, [&](const Result& result) {
    return result.check.device == gpu.device() && has_finding(result, "gpu-busy");
  });
}

}  // namespace stackpin::probe
