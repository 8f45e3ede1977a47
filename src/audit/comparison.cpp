#include "audit/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "audit/hardware.hpp"
#include "audit/reach.hpp"
#include "hardware/drivers.hpp"

namespace stackpin {
namespace {

GpuChange::Kind kind_of_change(Support from, Support to) {
  // Code that the driver compiles still runs. What was unknown may have run.
  if (to > std::max(from, Support::jit)) {
    return GpuChange::Kind::lost;
  }
  const bool is_gain =
      to < from && to < Support::unknown && (from == Support::partial || from == Support::none);
  return is_gain ? GpuChange::Kind::gained : GpuChange::Kind::changed;
}

class Comparer {
 public:
  explicit Comparer(const std::vector<Gpu>& gpus)
      : m_gpus(gpus), m_architectures(architectures_of(gpus)) {}

  LockDiff compare(const Lock& before, const Lock& after) {
    LockDiff diff = {totals_of(before), totals_of(after), compare_pins(before, after)};
    const std::vector<LockSupport>& old = reaches_of(before);
    const std::vector<LockSupport>& now = reaches_of(after);
    for (std::size_t i = 0; i < m_architectures.size(); ++i) {
      if (old[i].support != now[i].support) {
        const bool was_unread = diff.before.exists && !diff.before.has_facts;
        diff.gpus.push_back(
            {was_unread ? GpuChange::Kind::changed : kind_of_change(old[i].support, now[i].support),
             m_architectures[i].gpu.name, m_architectures[i].models, old[i].support, now[i].support,
             now[i].packages});
      }
    }
    std::ranges::stable_sort(diff.gpus, {}, &GpuChange::kind);
    return diff;
  }

 private:
  [[nodiscard]] LockTotals totals_of(const Lock& lock) const {
    LockTotals totals = {!lock.stack.name.empty(), lock.has_facts(), total_size(lock.packages)};
    for (const CondaPackage& package : lock.conda) {
      totals.download_size += package.size;
    }
    const Target target = lock.stack.target.value_or(Target());
    if (totals.has_facts) {
      totals.oldest_driver = audit_hardware(lock.packages, lock.audit.value_or(LockAudit()).uses,
                                            {.gpus = m_gpus.empty() ? target.gpus : m_gpus})
                                 .oldest_driver;
    }
    if (target.driver) {
      totals.target_driver = driver_branch(*target.driver);
    }
    return totals;
  }

  /// Many cells of a matrix have the same wheels.
  const std::vector<LockSupport>& reaches_of(const Lock& lock) {
    std::string wheels = lock.has_facts() ? "with facts " : "";
    for (const LockedPackage& package : lock.packages) {
      wheels += package.sha256 + package.file + package.title();
    }
    std::vector<LockSupport>& reaches = m_support[wheels];
    while (reaches.size() < m_architectures.size()) {
      reaches.push_back(support_of(lock, m_architectures[reaches.size()].gpu));
    }
    return reaches;
  }

  std::vector<Gpu> m_gpus;
  std::vector<Architecture> m_architectures;
  std::map<std::string, std::vector<LockSupport>> m_support;
};

/// The lock of each platform of a cell. Empty where the file has no such cell.
std::map<std::string, Lock> platforms_of(const CellLocks& cells, const std::string& cell) {
  std::map<std::string, Lock> platforms;
  if (const auto found = cells.find(cells.contains("") ? "" : cell); found != cells.end()) {
    for (const Lock& lock : found->second.platforms) {
      platforms.emplace(lock.stack.platform.name, lock);
    }
  }
  return platforms;
}

template <typename Map>
std::set<std::string> keys_of(const Map& one, const Map& other) {
  std::set<std::string> keys;
  for (const auto* locks : {&one, &other}) {
    for (const auto& entry : *locks) {
      keys.insert(entry.first);
    }
  }
  return keys;
}

std::vector<Finding> losses_in(const LockDiff& diff, Severity severity) {
  if (diff.after.exists && !diff.after.has_facts) {
    return {{"unknown", severity, "",
             "the later lock has no facts to go by, so GPUs may have been lost",
             "run `stackpin lock`, without --no-audit"}};
  }
  if (diff.before.exists && !diff.before.has_facts) {
    return {{"unknown", Severity::warning, "",
             "the earlier lock has no facts to go by, so no GPU counts as lost or gained",
             "`stackpin audit LOCK` reads its wheels"}};
  }
  std::vector<Finding> findings;
  Strings lost;
  std::set<std::string> packages;
  for (const GpuChange& gpu : diff.gpus) {
    if (gpu.kind == GpuChange::Kind::lost) {
      lost.push_back(gpu.title());
      packages.insert(gpu.packages.begin(), gpu.packages.end());
    }
  }
  if (!lost.empty()) {
    findings.push_back(
        {"gpu-lost", severity, packages.size() == 1 ? *packages.begin() : "",
         fmt::format("coverage is lost on {}", join_some(lost, 5)),
         "`stackpin audit LOCK --gpu GPU` says why; `lock` keeps the GPUs that [target] names"});
  }
  const auto& from = diff.before.oldest_driver;
  const auto& to = diff.after.oldest_driver;
  if (from && to && *to > *from) {
    const bool is_within_target = *to <= diff.before.target_driver.value_or(0);
    findings.push_back(
        {"driver-raised", is_within_target ? Severity::note : severity, "",
         fmt::format("the oldest driver rises from {} to {}", *from, *to),
         is_within_target
             ? "the target's driver is new enough"
             : "upgrade the hosts, and raise the driver in [target] in an earlier change"});
  }
  return findings;
}

}  // namespace

std::vector<Comparison> compare_locks(const CellLocks& before, const CellLocks& after,
                                      const std::vector<Gpu>& gpus) {
  std::set<std::string> cells = keys_of(before, after);
  if (cells.size() > 1) {
    cells.erase("");
  }
  Comparer comparer(gpus);
  std::vector<Comparison> comparisons;
  for (const std::string& cell : cells) {
    std::map<std::string, Lock> old = platforms_of(before, cell);
    std::map<std::string, Lock> now = platforms_of(after, cell);
    if (old.size() == 1 && now.size() == 1) {
      old = {{now.begin()->first, old.begin()->second}};
    }
    for (const std::string& platform : keys_of(old, now)) {
      comparisons.push_back({cell, platform, comparer.compare(old[platform], now[platform])});
    }
  }
  return comparisons;
}

std::vector<Finding> find_losses(const std::vector<Comparison>& comparisons, Severity severity) {
  std::vector<Finding> findings;
  for (const auto& [label, diff] : group_alike(comparisons)) {
    for (Finding& finding : losses_in(diff, severity)) {
      finding.message.insert(0, label.empty() ? "" : label + ": ");
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace stackpin
