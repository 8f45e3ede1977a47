#include "layers/layer_plan.hpp"

#include <algorithm>
#include <array>

#include "util/sha256.hpp"

namespace stackpin {
namespace {

constexpr std::uint64_t large_wheel = 16'000'000;
constexpr std::size_t shared_layers = 8;
// Engines allow about 125 layers, and the base and the user's own Dockerfile need some.
constexpr std::size_t most_own_layers = 56;

std::size_t shared_layer_of(const LockedPackage& package) {
  return std::stoul(sha256_hex(package.name).substr(0, 4), nullptr, 16) % shared_layers;
}

}  // namespace

bool is_nvidia(const LockedPackage& package) {
  return package.name.starts_with("nvidia-");
}

std::vector<WheelGroup> plan_bytecode_layers(const std::vector<LockedPackage>& packages) {
  std::vector<WheelGroup> layers(shared_layers);
  for (const LockedPackage& package : packages) {
    layers[shared_layer_of(package)].push_back(package);
  }
  std::erase(layers, WheelGroup());
  return layers;
}

std::vector<WheelGroup> plan_layers(const std::vector<LockedPackage>& packages) {
  std::vector<LockedPackage> ordered = packages;
  std::ranges::sort(ordered, [](const LockedPackage& a, const LockedPackage& b) {
    return std::tuple(is_nvidia(b), b.size, a.name) < std::tuple(is_nvidia(a), a.size, b.name);
  });
  std::vector<WheelGroup> layers;
  std::array<WheelGroup, shared_layers> shared;
  for (const LockedPackage& package : ordered) {
    if ((is_nvidia(package) || package.size >= large_wheel) && layers.size() < most_own_layers) {
      layers.push_back({package});
    } else {
      shared.at(shared_layer_of(package)).push_back(package);
    }
  }
  for (WheelGroup& group : shared) {
    if (!group.empty()) {
      std::ranges::sort(group, {}, &LockedPackage::name);
      layers.push_back(std::move(group));
    }
  }
  return layers;
}

}  // namespace stackpin
