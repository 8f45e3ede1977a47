#include "audit/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/facts_cache.hpp"
#include "audit/summary.hpp"
#include "util/console.hpp"
#include "util/parallel.hpp"

namespace stackpin {

std::vector<PackageFacts> Scanner::scan(std::vector<LockedPackage>& packages) const {
  std::vector<PackageFacts> facts(packages.size());
  std::vector<std::size_t> unseen;
  std::vector<LockedPackage> absent;
  std::uint64_t unseen_bytes = 0;
  for (std::size_t i = 0; i < packages.size(); ++i) {
    if (packages[i].file.empty()) {
      facts[i] = {.name = packages[i].name,
                  .version = packages[i].version,
                  .requirements = packages[i].unbuilt_requirements};
      continue;
    }
    if (auto known = recall_facts(packages[i], cache)) {
      facts[i] = std::move(*known);
      continue;
    }
    unseen.push_back(i);
    unseen_bytes += packages[i].size;
    if (!has_size(cache.wheel(packages[i].sha256), packages[i].size)) {
      absent.push_back(packages[i]);
    }
  }
  if (!absent.empty()) {
    fetch(absent);
  }
  if (!unseen.empty()) {
    const PhaseTimer timer(timings, "scan");
    say(fmt::format("scanning {} ({})", count_of(unseen.size(), "wheel"),
                    human_size(unseen_bytes)));
    std::ranges::stable_sort(unseen, std::greater(),
                             [&](std::size_t i) { return packages[i].size; });
    Progress progress("scanning", unseen_bytes);
    parallel_for(unseen.size(), std::min<std::size_t>(available_processors(), 8),
                 [&](std::size_t job) {
                   const LockedPackage& package = packages[unseen[job]];
                   Progress::Item item(progress, package.name, package.size);
                   facts[unseen[job]] = scan_cached_wheel(package, cache);
                   item.set_done(package.size);
                 });
  }
  if (discard_wheels) {
    for (const LockedPackage& package : absent) {
      fs::remove(cache.wheel(package.sha256));
    }
  }
  for (std::size_t i = 0; i < packages.size(); ++i) {
    if (!packages[i].file.empty()) {
      packages[i].facts = summarize(facts[i]);
    }
  }
  return facts;
}

}  // namespace stackpin
