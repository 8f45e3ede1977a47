#include "probe/cublas.hpp"

#include <algorithm>

#include "probe/system.hpp"

namespace stackpin::probe::cublas {
namespace {

/// In the toolkits, conda environments and Python environments whose programs are on PATH.
Strings library_folders() {
  Strings folders;
  for (const std::string& programs :
       split(variable("PATH").value_or("") + ":/usr/local/cuda/bin", ':')) {
    if (!programs.starts_with('/')) {
      continue;
    }
    const std::string libraries = programs + "/../lib";
    folders.insert(folders.end(), {libraries, libraries + "64"});
    for (const std::string& python : list_folder(libraries)) {
      for (const char* packages : {"/site-packages/nvidia/", "/dist-packages/nvidia/"}) {
        const std::string nvidia = cat(libraries, "/", python, packages);
        for (const std::string& wheel :
             python.starts_with("python") ? list_folder(nvidia) : Strings()) {
          folders.push_back(cat(nvidia, wheel, "/lib"));
        }
      }
    }
  }
  return folders;
}

}  // namespace

int Api::gemm(int values, cuda::Address a, cuda::Address b, cuda::Address c, unsigned side) const {
  constexpr std::array<float, 2> singles = {0, 1};
  constexpr std::array<double, 2> doubles = {0, 1};
  const bool is_double = values == fp64_values;
  const auto scalar = [&](std::size_t value) -> const void* {
    return is_double ? static_cast<const void*>(&doubles.at(value)) : &singles.at(value);
  };
  const auto at = [](cuda::Address address) { return reinterpret_cast<void*>(address); };
  const int n = static_cast<int>(side);
  // cuBLAS reads by columns, and so sees each matrix transposed.
  return multiply(handle, as_given, as_given, n, n, n, scalar(1), at(b), values, n, at(a), values,
                  n, scalar(0), at(c), is_double ? fp64_values : fp32_values, n,
                  is_double ? fp64_sums : fp32_sums, any_algorithm);
}

Strings find_copies(int cuda_version) {
  const Strings folders = library_folders();
  Strings paths;
  // Before 11, the function had other parameters.
  for (int major = std::min(cuda_version / 1000, 99); major >= 11; --major) {
    const std::string name = cat("libcublas.so.", major);
    paths.push_back(name);
    for (const std::string& folder : folders) {
      if (const std::string path = cat(folder, "/", name); exists(path)) {
        paths.push_back(path);
      }
    }
  }
  return paths;
}

}  // namespace stackpin::probe::cublas
