#include "model/host.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace stackpin {
namespace {

void add_counts(const std::vector<Gpu>& gpus, Strings& parts) {
  for (auto gpu = gpus.begin(); gpu != gpus.end(); ++gpu) {
    if (std::ranges::find(gpus, *gpu) == gpu) {
      parts.push_back(fmt::format("{} x {}", std::ranges::count(gpus, *gpu), gpu->describe()));
    }
  }
}

}  // namespace

std::optional<Target> Host::target() const {
  if (gpus.empty()) {
    return std::nullopt;
  }
  Target found;
  for (const Gpu& gpu : gpus) {
    found.add(gpu);
  }
  if (driver) {
    found.driver = parse_driver(*driver);
  }
  return found;
}

std::string Host::describe() const {
  Strings parts;
  add_counts(gpus, parts);
  if (driver && !parts.empty()) {
    parts.back() += " with driver " + *driver;
  }
  add_counts(amd_gpus, parts);
  if (!tpus.empty()) {
    parts.push_back(count_of(tpus.size(), "TPU chip"));
  }
  return parts.empty() ? "no GPU" : join(parts, ", ");
}

}  // namespace stackpin
