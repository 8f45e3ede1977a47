#include "probe/counters.hpp"

#include <algorithm>

namespace stackpin::probe {
namespace {

struct Growth {
  const Counter* counter;
  std::uint64_t total = 0;
  std::uint64_t added = 0;
  Strings places;
};

std::vector<Growth> growth_of(const Watch& watch) {
  std::vector<Growth> all;
  for (const Reading& late : watch.after) {
    const auto early = std::ranges::find_if(watch.before, [&](const Reading& each) {
      return each.counter == late.counter && each.place == late.place;
    });
    if (early == watch.before.end()) {
      continue;
    }
    const auto known = std::ranges::find(all, late.counter, &Growth::counter);
    Growth& growth = known != all.end() ? *known : all.emplace_back(Growth{late.counter});
    // One that went down was cleared, or wrapped.
    const std::uint64_t added = late.value - (late.value >= early->value ? early->value : 0);
    growth.total += late.value;
    growth.added += added;
    if (added != 0 && !late.place.empty()) {
      growth.places.push_back(late.place);
    }
  }
  return all;
}

}  // namespace

void judge_counters(const Watch& watch, const Trouble& trouble, Result& result) {
  const std::vector<Growth> all = growth_of(watch);
  if (all.empty()) {
    result.skip("no error counter can be read");
    return;
  }
  const std::string period = cat(" in ", fixed(watch.seconds, 1), " s");
  result.pass(cat("none of ", count_of(all.size(), "counter"), " grew", period));
  for (const Growth& growth : all) {
    const Counter& counter = *growth.counter;
    result.check.measurements[counter.name] = static_cast<double>(growth.total);
    result.check.measurements[cat("new_", counter.name)] = static_cast<double>(growth.added);
    std::string message = cat(
        counter.name, " grew by ", growth.added, period, growth.places.empty() ? "" : ", on ",
        growth.places.size() > 3 ? cat(growth.places.size(), " links") : join(growth.places, ", "));
    std::ranges::replace(message, '_', ' ');
    const double rate = static_cast<double>(growth.added) / std::max(watch.seconds / 60, 1.0);
    if (growth.added != 0 && !result.failed()) {
      result.pass(message);
    }
    if (rate > counter.warn_above) {
      result.report(rate > counter.fail_above ? Severity::error : Severity::warning, trouble,
                    message);
    }
  }
}

}  // namespace stackpin::probe
