#include "audit/coverage.hpp"

#include <algorithm>
#include <set>

#include "audit/rules.hpp"
#include "hardware/drivers.hpp"
#include "hardware/gpu_code.hpp"

namespace stackpin {
namespace {

using Kind = GpuImage::Kind;

// Fewer than this are strays, even if they are the core. cuBLASLt 13 has one in 18 for sm_75.
constexpr std::size_t fewest_usable_one_in = 40;

struct Group {
  std::vector<GpuImage> images;
  std::size_t count = 0;
  /// How many GPU generations it has machine code for.
  std::size_t span = 0;
};

std::vector<Group> groups_of(const GpuLibrary& library) {
  std::vector<Group> groups;
  for (const auto& [text, count] : library.code) {
    Group& group = groups.emplace_back(Group{parse_images(text), count});
    group.span = count_generations(group.images);
  }
  return groups;
}

std::size_t widest_span(const std::vector<Group>& groups) {
  return groups.empty() ? 0 : std::ranges::max(groups, {}, &Group::span).span;
}

/// Jetson's GPUs share no machine code with the others of their generation.
bool is_tegra(unsigned arch) {
  return arch == 53 || arch == 62 || arch == 72 || arch == 87 || arch == 101;
}

/// LLVM's generic targets, from its AMDGPU guide.
bool fits_amd(const std::string& built_for, const std::string& processor) {
  static const std::map<std::string, Strings> generic = {
      {"gfx9-generic", {"gfx90[02469c]"}},
      {"gfx9-4-generic", {"gfx94[0-2]", "gfx950"}},
      {"gfx10-1-generic", {"gfx101[0-3]"}},
      {"gfx10-3-generic", {"gfx103[0-6]"}},
      {"gfx11-generic", {"gfx11[05][0-3]"}},
      {"gfx12-generic", {"gfx120[01]"}},
      {"amdgcnspirv", {"*"}}};
  return built_for == processor ||
         (generic.contains(built_for) && matches_any(generic.at(built_for), processor));
}

bool fits(const GpuImage& image, const Gpu& gpu) {
  if (gpu.is_amd() || image.kind == Kind::amd) {
    return gpu.is_amd() && image.kind == Kind::amd && fits_amd(image.processor, gpu.amd_processor);
  }
  const auto arch = static_cast<unsigned>((10 * gpu.capability.part(0)) + gpu.capability.part(1));
  if ((image.kind != Kind::cubin && image.kind != Kind::ptx) || image.arch > arch) {
    return false;
  }
  if (image.arch == arch || (image.kind == Kind::ptx && image.suffix == 0)) {
    return true;
  }
  return image.suffix != 'a' && image.arch / 10 == arch / 10 && !is_tegra(arch) &&
         !is_tegra(image.arch);
}

/// One way to run a fatbin. The driver takes machine code where any fits.
struct Way {
  bool compiled_at_load = false;
  DriverNeed driver;

  [[nodiscard]] std::pair<bool, unsigned> cost() const { return {compiled_at_load, driver.branch}; }
};

void raise(DriverNeed& need, const DriverNeed& other) {
  if (other.branch > need.branch) {
    need = other;
  }
}

std::optional<Way> best_way(const Group& group, const Gpu& gpu) {
  std::optional<Way> best;
  for (const GpuImage& image : group.images) {
    if (!fits(image, gpu)) {
      continue;
    }
    Way way = {image.kind == Kind::ptx || image.processor == "amdgcnspirv"};
    if (image.kind == Kind::ptx) {
      way.driver = {driver_for_ptx(image.ptx_isa), DriverNeed::Cause::ptx, image.ptx_isa};
    }
    if (image.zstd) {
      raise(way.driver, {driver_for_zstd(), DriverNeed::Cause::zstd});
    }
    if (!best || way.cost() < best->cost()) {
      best = way;
    }
  }
  return best;
}

bool has_unknown_image(const Group& group) {
  return std::ranges::find(group.images, Kind::other, &GpuImage::kind) != group.images.end();
}

/// NVIDIA's wheels for CUDA 13 install under nvidia/cu13. Nothing else tells it of cuFFT, which
/// links the runtime statically and carries the PTX of CUDA 11.
unsigned cuda_of(const GpuLibrary& library) {
  constexpr std::string_view folder = "nvidia/cu";
  if (!matches("nvidia/cu1[0-9]/*", library.path)) {
    return library.cuda;
  }
  return std::max(library.cuda,
                  static_cast<unsigned>(std::stoul(library.path.substr(folder.size()))));
}

}  // namespace

Coverage cover(const GpuLibrary& library, const Gpu& gpu) {
  const std::vector<Group> groups = groups_of(library);
  const std::size_t span = widest_span(groups);
  // With one generation a fatbin, host code picks among them all, and any that fits will do.
  const bool any_will_do = span <= 1;
  Coverage coverage;
  std::vector<Way> core_ways;
  bool core_has_gap = false;
  bool gap_may_be_filled = false;
  for (const Group& group : groups) {
    const auto way = best_way(group, gpu);
    coverage.total += group.count;
    coverage.usable += way ? group.count : 0;
    if (way && (any_will_do || group.span == span)) {
      core_ways.push_back(*way);
    } else if (any_will_do || group.span == span) {
      core_has_gap = true;
      gap_may_be_filled |= has_unknown_image(group);
    }
  }
  if (any_will_do && !core_ways.empty()) {
    core_ways = {std::ranges::min(core_ways, {}, &Way::cost)};
    core_has_gap = false;
  }
  if (const unsigned cuda = cuda_of(library); cuda != 0 && !gpu.is_amd()) {
    coverage.driver = {driver_for_cuda(cuda), DriverNeed::Cause::cuda, cuda};
  }
  for (const Way& way : core_ways) {
    raise(coverage.driver, way.driver);
  }
  if (library.relocatable || (core_has_gap && gap_may_be_filled)) {
    coverage.support = Support::unknown;
  } else if (core_has_gap) {
    coverage.support = core_ways.empty() ? Support::none : Support::partial;
  } else if (coverage.usable * fewest_usable_one_in < coverage.total) {
    coverage.support = Support::partial;
  } else {
    coverage.support =
        std::ranges::any_of(core_ways, &Way::compiled_at_load) ? Support::jit : Support::native;
  }
  return coverage;
}

bool is_for_one_generation(const WheelFacts& facts) {
  std::set<unsigned> generations;
  for (const GpuLibrary& library : facts.gpu) {
    for (const Group& group : groups_of(library)) {
      for (const GpuImage& image : group.images) {
        if (image.suffix == 0) {
          return false;
        }
        generations.insert(image.arch / 10);
      }
    }
  }
  return generations.size() == 1;
}

std::string core_architectures(const GpuLibrary& library) {
  const std::vector<Group> groups = groups_of(library);
  const std::size_t span = widest_span(groups);
  std::set<GpuImage> images;
  for (const Group& group : groups) {
    for (GpuImage image :
         group.span == span || span <= 1 ? group.images : std::vector<GpuImage>()) {
      image.zstd = false;
      images.insert(image);
    }
  }
  return format_images({images.begin(), images.end()});
}

}  // namespace stackpin
