#include "audit/summary.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "audit/rules.hpp"
#include "hardware/gpu_code.hpp"
#include "python/requirement.hpp"

namespace stackpin {
namespace {

/// The runtime and cuBLAS have CUDA's major version in their sonames.
unsigned cuda_from_sonames(const ElfLinkage& linkage) {
  Strings names = linkage.needed;
  names.push_back(linkage.soname);
  for (const std::string& name : names) {
    if (matches_any({"libcudart*.so.*", "libcublas[.L-]*so.*"}, name)) {
      return static_cast<unsigned>(
          Version::parse_prefix(name.substr(name.rfind(".so.") + 4)).value_or(Version()).part(0));
    }
  }
  return 0;
}

/// PTX 7 came with CUDA 11, 8 with 12, and so on. The oldest counts, since it raises no false
/// alarm.
unsigned cuda_from_ptx(const CodeCounts& code) {
  std::set<unsigned> majors;
  for (const auto& [images, count] : code) {
    for (const GpuImage& image : parse_images(images)) {
      if (image.kind == GpuImage::Kind::ptx) {
        majors.insert((image.ptx_isa / 10) + 4);
      }
    }
  }
  return majors.empty() ? 0 : *majors.begin();
}

/// For code that links the runtime statically and has no PTX: nvidia-nccl-cu13, jax-cuda12-pjrt.
unsigned cuda_from_name(const std::string& package) {
  for (const std::string& word : split(package, '-')) {
    if (matches_any({"cu1[0-9]", "cuda1[0-9]", "cuda1[0-9]x"}, word)) {
      return static_cast<unsigned>(std::stoul(word.substr(word.find('1'))));
    }
  }
  return 0;
}

std::size_t total_of(const CodeCounts& code) {
  return std::accumulate(code.begin(), code.end(), std::size_t{0},
                         [](std::size_t sum, const auto& entry) { return sum + entry.second; });
}

/// Host code picks among embedded fatbins by itself, so they count as one that has them all.
CodeCounts merged(const CodeCounts& code) {
  std::set<GpuImage> all;
  for (const auto& [images, count] : code) {
    std::ranges::copy(parse_images(images), std::inserter(all, all.end()));
  }
  std::erase_if(all, [](const GpuImage& image) { return image.kind == GpuImage::Kind::lto; });
  return all.empty() ? CodeCounts()
                     : CodeCounts{{format_images({all.begin(), all.end()}), total_of(code)}};
}

GpuLibrary gpu_side_of(const LibraryFacts& library, const std::string& package) {
  GpuLibrary gpu = {.path = library.path, .code = library.linked_code};
  if (gpu.code.empty()) {
    gpu.code = merged(library.embedded_code);
  }
  if (gpu.code.empty() && !library.relocatable_code.empty()) {
    gpu.code = library.relocatable_code;
    gpu.relocatable = true;
  }
  gpu.cuda = cuda_from_sonames(library.linkage);
  if (gpu.cuda == 0 && !gpu.code.empty()) {
    gpu.cuda = cuda_from_name(package) != 0 ? cuda_from_name(package) : cuda_from_ptx(gpu.code);
  }
  return gpu;
}

/// Beside linked code, embedded fatbins are usually extras for single GPUs. Where they are each
/// built for many GPUs and outnumber it, they are the library's main kernels.
std::optional<GpuLibrary> embedded_main_code(const LibraryFacts& library, unsigned cuda) {
  CodeCounts code = library.embedded_code;
  std::erase_if(code,
                [](const auto& entry) { return count_generations(parse_images(entry.first)) < 2; });
  if (library.linked_code.empty() || total_of(code) <= total_of(library.linked_code)) {
    return std::nullopt;
  }
  return GpuLibrary{library.path + " (embedded)", cuda, code};
}

void note_runtime_needs(const LibraryFacts& library, WheelFacts& facts) {
  for (const auto& [needed, versions] : library.linkage.needed_versions) {
    if (!matches_any(rules().runtime_libraries, needed)) {
      continue;
    }
    for (const std::string& text : versions) {
      const Strings parts = split(text, '_');
      const auto version = Version::parse(parts.back());
      if (version && (parts[0] == "GLIBC" || parts[0] == "GLIBCXX") &&
          *version > facts.runtimes[parts[0]].version) {
        facts.runtimes[parts[0]] = {*version, library.path};
      }
    }
  }
}

std::set<std::string> frameworks_under(const PackageFacts& package) {
  const Strings required = dependencies_of(package);
  std::set<std::string> names;
  for (const Framework& framework : frameworks()) {
    const auto is_its_package = [&](const std::string& name) {
      return matches_any(framework.packages, name) || matches_any(framework.native_packages, name);
    };
    const auto is_linked = [&](const LibraryFacts& library) {
      return std::ranges::any_of(library.linkage.needed, [&](const std::string& name) {
        return matches_any(framework.libraries, name);
      });
    };
    if (std::ranges::any_of(required, is_its_package) ||
        std::ranges::any_of(package.libraries, is_linked)) {
      names.insert(framework.name);
    }
  }
  return names;
}

}  // namespace

Strings dependencies_of(const PackageFacts& package) {
  Strings required;
  for (const std::string& line : package.requirements) {
    if (!contains(line, "extra")) {
      required.push_back(normalize_name(line.substr(0, line.find_first_of(" ;[(<>=!~@"))));
    }
  }
  return required;
}

bool is_required(const PackageFacts& package, const std::vector<PackageFacts>& packages) {
  return std::ranges::any_of(packages, [&](const PackageFacts& other) {
    return std::ranges::count(dependencies_of(other), package.name) > 0;
  });
}

WheelFacts summarize(const PackageFacts& package) {
  WheelFacts facts;
  for (const LibraryFacts& library : package.libraries) {
    if (!library.unreadable.empty()) {
      facts.unreadable.push_back({library.path, library.unreadable, library.corrupt});
    }
    note_runtime_needs(library, facts);
    if (library.needs_executable_stack) {
      facts.executable_stack.insert(library.path);
    }
    if (!library.compiles_for.empty()) {
      facts.compilers.push_back(
          {std::string(compiler_kind(library.path)), library.path, library.compiles_for});
    }
    GpuLibrary gpu = gpu_side_of(library, package.name);
    if (auto embedded = embedded_main_code(library, gpu.cuda)) {
      facts.gpu.push_back(std::move(*embedded));
    }
    // The runtime alone needs no driver until something calls it.
    if (!gpu.code.empty() || (gpu.cuda != 0 && !library.linkage.soname.starts_with("libcudart"))) {
      facts.gpu.push_back(std::move(gpu));
    }
  }
  if (std::ranges::any_of(facts.gpu, [](const GpuLibrary& gpu) { return !gpu.code.empty(); })) {
    std::erase_if(facts.gpu, [](const GpuLibrary& gpu) { return gpu.code.empty(); });
  }
  std::ranges::sort(facts.gpu, {}, &GpuLibrary::path);
  std::ranges::sort(facts.compilers, {}, &GpuCompiler::path);
  if (!facts.gpu.empty()) {
    facts.frameworks = frameworks_under(package);
  }
  return facts;
}

}  // namespace stackpin
