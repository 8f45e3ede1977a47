#include "audit/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "audit/facts_cache.hpp"
#include "audit/outlines.hpp"
#include "audit/summary.hpp"
#include "util/console.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

/// A wheel, and the place for its facts.
struct Unseen {
  const LockedPackage* wheel;
  PackageFacts* facts;
};

/// Removes from both lists the wheels whose outlines will do.
void use_outlines(std::vector<Unseen>& unseen, WheelDownloads& downloads, const Cache& cache) {
  std::map<std::string, std::string> urls;
  for (const Download& file : downloads.files) {
    urls[file.sha256] = file.url;
  }
  std::mutex mutex;
  parallel_for(unseen.size(), parallel_transfers, [&](std::size_t i) {
    const LockedPackage& wheel = *unseen[i].wheel;
    const auto url = urls.find(wheel.sha256);
    if (auto facts = facts_by_outline(wheel, url != urls.end() ? url->second : "",
                                      downloads.network, cache)) {
      *std::exchange(unseen[i].facts, nullptr) = std::move(*facts);
      const std::scoped_lock lock(mutex);
      std::erase_if(downloads.files,
                    [&](const Download& file) { return file.sha256 == wheel.sha256; });
    }
  });
  if (const std::size_t count =
          std::erase_if(unseen, [](const Unseen& each) { return each.facts == nullptr; })) {
    say(fmt::format("the libraries of {} are known, so only the rest was read",
                    count_of(count, "large wheel")));
  }
}

void scan_whole(const std::vector<Unseen>& unseen, const Cache& cache) {
  std::uint64_t total = 0;
  for (const Unseen& each : unseen) {
    total += each.wheel->size;
  }
  say(fmt::format("scanning {} ({})", count_of(unseen.size(), "wheel"), human_size(total)));
  Progress progress("scanning", total);
  parallel_for(unseen.size(), std::min<std::size_t>(available_processors(), 8), [&](std::size_t i) {
    const auto& [wheel, facts] = unseen[i];
    Progress::Item item(progress, wheel->name, wheel->size);
    *facts = scan_cached_wheel(*wheel, cache);
    share_outline(*wheel, *facts, cache, true);
    item.set_done(wheel->size);
  });
}

std::optional<PackageFacts> known_facts(const LockedPackage& package, const Cache& cache) {
  if (package.file.empty()) {
    return PackageFacts{.name = package.name,
                        .version = package.version,
                        .requirements = package.unbuilt_requirements};
  }
  auto facts = recall_facts(package, cache);
  if (!facts) {
    return recall_outlined_facts(package, cache);
  }
  share_outline(package, *facts, cache, false);
  return facts;
}

}  // namespace

std::vector<PackageFacts> Scanner::scan(std::vector<LockedPackage>& packages) const {
  std::vector<PackageFacts> facts(packages.size());
  std::vector<Unseen> unseen;
  std::vector<LockedPackage> absent;
  for (std::size_t i = 0; i < packages.size(); ++i) {
    if (auto known = known_facts(packages[i], cache)) {
      facts[i] = std::move(*known);
      continue;
    }
    unseen.push_back({&packages[i], &facts[i]});
    if (!has_size(cache.wheel(packages[i].sha256), packages[i].size)) {
      absent.push_back(packages[i]);
    }
  }
  std::ranges::stable_sort(unseen, std::greater(),
                           [](const Unseen& each) { return each.wheel->size; });
  WheelDownloads downloads;
  if (absent.empty()) {
    use_outlines(unseen, downloads, cache);
  } else {
    const PhaseTimer timer(timings, "fetch");
    downloads = locate(absent);
    use_outlines(unseen, downloads, cache);
    download(downloads, cache);
  }
  if (!unseen.empty()) {
    const PhaseTimer timer(timings, "scan");
    scan_whole(unseen, cache);
  }
  for (const Download& file : discard_wheels ? downloads.files : std::vector<Download>()) {
    fs::remove(cache.wheel(file.sha256));
  }
  for (std::size_t i = 0; i < packages.size(); ++i) {
    if (!packages[i].file.empty()) {
      packages[i].facts = summarize(facts[i]);
    }
  }
  return facts;
}

}  // namespace stackpin
