#include "sources/build_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "archive/local_files.hpp"
#include "hardware/drivers.hpp"
#include "model/fabric.hpp"
#include "model/frameworks.hpp"
#include "model/inheritance.hpp"
#include "model/paths.hpp"
#include "python/python_version.hpp"
#include "python/requirement.hpp"
#include "util/glob.hpp"
#include "util/limits.hpp"

namespace stackpin {
namespace {

using Variables = std::map<std::string, std::string>;

std::string text_of_source(const LocalFile& file) {
  return file.type == TarEntry::Type::file && fs::file_size(file.path) < limit::written_file
             ? read_file(file.path)
             : "";
}

bool shows_cuda(const LocalFile& file) {
  if (matches_any({"*.cu", "*.cuh"}, file.name)) {
    return true;
  }
  if (matches_any({"*.c", "*.cc", "*.cpp", "*.cxx", "*.h", "*.hpp"}, file.name)) {
    return matches_any({"*#include [<\"]cuda.h*", "*#include [<\"]cuda_runtime*"},
                       text_of_source(file));
  }
  return file.name == "setup.py" && contains(text_of_source(file), "CUDAExtension");
}

bool imports_module(const std::string& script, const std::string& name) {
  return std::ranges::any_of(split_lines(script), [&](const std::string& line) {
    const Strings words = split_words(line, " \t.,");
    return words.size() > 1 && (words[0] == "import" || words[0] == "from") && words[1] == name;
  });
}

/// In each build system's own variable, as machine code alone.
Variables architecture_variables(const Target& target) {
  std::set<Version> capabilities;
  for (const Gpu& gpu : target.gpus) {
    capabilities.insert(gpu.capability);
  }
  Strings dotted;
  Strings plain;
  Strings generations;
  Strings gencode;
  for (const Version& capability : capabilities) {
    dotted.push_back(capability.minor_series().str());
    plain.push_back(replace_all(dotted.back(), ".", ""));
    add_sorted(generations, {fmt::format("{}0", capability.part(0))});
    gencode.push_back(fmt::format("arch=compute_{0},code=sm_{0}", plain.back()));
  }
  return {{"TORCH_CUDA_ARCH_LIST", join(dotted, ";")},
          {"CUDAARCHS", join(plain, "-real;") + "-real"},
          {"NVTE_CUDA_ARCHS", join(plain, ";")},
          {"TCNN_CUDA_ARCHITECTURES", join(plain, ";")},
          {"FLASH_ATTN_CUDA_ARCHS", join(generations, ";")},
          {"CUPY_NVCC_GENERATE_CODE", join(gencode, ";")},
          // With no GPU in sight, many would leave their kernels out, or try to download a wheel.
          {"FORCE_CUDA", "1"},
          {"CAUSAL_CONV1D_FORCE_BUILD", "TRUE"},
          {"FLASH_ATTENTION_FORCE_BUILD", "TRUE"},
          {"MAMBA_FORCE_BUILD", "TRUE"},
          {"NVTE_PYTORCH_FORCE_BUILD", "TRUE"}};
}

/// That of the lock's CUDA runtime, or the nearest before it. With no runtime, one for the target.
std::string nvcc_spec(const Lock& lock, const Target& target) {
  const PackageVersions versions = lock.versions();
  Version cuda;
  for (const auto& [name, version] : versions) {
    if (matches_any({"nvidia-cuda-runtime", "nvidia-cuda-runtime-cu1?"}, name)) {
      cuda = std::max(cuda, release_of(version).minor_series());
    }
  }
  // PyTorch refuses an nvcc of another major version than its own.
  if (const std::string torch = versions.contains("torch") ? versions.at("torch") : "";
      matches("*+cu1[0-9][0-9]*", torch)) {
    const std::string digits = torch.substr(torch.find("+cu") + 3, 3);
    cuda = release_of(digits.substr(0, 2) + "." + digits.substr(2));
  }
  if (cuda.size() > 0) {
    return fmt::format("cuda-nvcc>={0},<{0}.{1}", cuda.part(0), cuda.part(1) + 1);
  }
  // CUDA 13 has dropped the GPUs before Turing.
  const bool needs_12 =
      newest_cuda_for(target.driver) < Version{13} || target.gpus.at(0).capability < Version{7, 5};
  return needs_12 ? "cuda-nvcc>=12,<13" : "cuda-nvcc>=13,<14";
}

/// The wheel must load with the base's libstdc++, which is as old as its glibc.
const char* compiler_spec(const Lock& lock) {
  if (lock.glibc >= Version{2, 39}) {
    return "gxx<14";
  }
  return lock.glibc >= Version{2, 35} ? "gxx<13" : "gxx<12";
}

void add_toolkit(const Lock& lock, const Target& target, BuildPlan& plan) {
  Strings given = conda_specs(lock);
  add_sorted(given, plan.conda);
  const auto is_given = [&](const std::string& name) {
    return std::ranges::any_of(given, [&](const std::string& spec) {
      return spec.substr(0, spec.find_first_of(" =<>!~")) == name;
    });
  };
  const bool has_conda_nvcc =
      is_given("cuda-nvcc") || is_given("cuda-toolkit") || is_given("cuda-compiler");
  if (!has_conda_nvcc && (plan.environment.contains("CUDA_HOME") ||
                          (lock.base && lock.base->tools && lock.base->tools->contains("nvcc")))) {
    return;
  }
  add_sorted(plan.conda, has_conda_nvcc ? Strings() : Strings{nvcc_spec(lock, target)});
  // Sources take its headers for granted, and JAX has no wheel of it.
  if (!has_conda_nvcc && std::ranges::none_of(lock.packages, [](const LockedPackage& package) {
        return package.name.starts_with("nvidia-nvtx");
      })) {
    add_sorted(plan.conda, {"cuda-nvtx-dev"});
  }
  // Debian's own may be too new for this nvcc, and so may its C library's headers.
  add_sorted(plan.conda, is_given("gxx") ? Strings() : Strings{compiler_spec(lock)});
  plan.environment.insert(
      {{"CUDA_HOME", paths::conda}, {"CUDA_PATH", paths::conda}, {"CC", "gcc"}, {"CXX", "g++"}});
  plan.has_conda_toolkit = true;
}

}  // namespace

const Strings& abi_packages() {
  static const Strings names = [] {
    Strings all;
    for (const Framework& framework : frameworks()) {
      add_sorted(all, framework.abi_packages);
    }
    return all;
  }();
  return names;
}

SourceNeeds inspect_source(const fs::path& project, Strings declared) {
  SourceNeeds needs = {.requirements = std::move(declared)};
  std::string script;
  for (const LocalFile& file : list_all_files(project)) {
    needs.has_code_to_compile |= matches_any(
        {"*.c", "*.cc", "*.cpp", "*.cxx", "*.cu", "*.pyx", "*.rs", "*.f", "*.f90"}, file.name);
    needs.uses_cuda = needs.uses_cuda || shows_cuda(file);
    script = file.name == "setup.py" ? text_of_source(file) : script;
  }
  for (const std::string& name : abi_packages()) {
    const bool is_declared = std::ranges::any_of(needs.requirements, [&](const std::string& text) {
      return Requirement::parse(text).name == name;
    });
    // Such a script was written for pip's --no-build-isolation.
    const bool is_imported = imports_module(script, name);
    if (is_imported) {
      add_sorted(needs.requirements, {name, "ninja", "numpy", "packaging", "psutil", "wheel"});
    }
    if (is_declared || is_imported) {
      needs.frameworks.push_back(name);
    }
  }
  return needs;
}

BuildPlan plan_build(const Lock& lock, const std::string& name, const SourceNeeds& needs) {
  const Stack& stack = lock.stack;
  const SourceSettings settings =
      stack.sources.contains(name) ? stack.sources.at(name) : SourceSettings();
  BuildPlan plan = {needs.requirements, settings.env, settings.conda, settings.system};
  plan.environment.insert(
      {{"LANG", "C.UTF-8"}, {"SOURCE_DATE_EPOCH", std::to_string(paths::file_time)}});
  if (!needs.uses_cuda || !stack.target) {
    return plan;
  }
  plan.is_for_gpus = true;
  plan.environment.merge(architecture_variables(*stack.target));
  add_toolkit(lock, *stack.target, plan);
  // Their headers and libraries are the very ones that the wheel will run with.
  for (const LockedPackage& package : lock.packages) {
    if (matches_any({"nvidia-cublas*", "nvidia-cuda-*", "nvidia-cudnn-cu1?", "nvidia-cufft*",
                     "nvidia-curand*", "nvidia-cusolver*", "nvidia-cusparse*", "nvidia-nccl*",
                     "nvidia-nvtx*", "nvidia-nvjitlink*", "nvidia-nvshmem*"},
                    package.name)) {
      plan.requirements.push_back(package.name);
    }
  }
  return plan;
}

bool was_built_for_gpus(const Source& source) {
  return source.environment.contains("CUDAARCHS");
}

}  // namespace stackpin
