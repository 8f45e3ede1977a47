#include "model/libraries.hpp"

#include <fmt/core.h>

#include "python/requirement.hpp"
#include "util/error.hpp"
#include "util/version.hpp"

namespace stackpin {

const std::map<std::string, Strings>& library_packages() {
  static const std::map<std::string, Strings> packages = {
      {"cublas", {"nvidia-cublas", "nvidia-cublas-cu11", "nvidia-cublas-cu12"}},
      {"cuda",
       {"nvidia-cuda-runtime", "nvidia-cuda-runtime-cu11", "nvidia-cuda-runtime-cu12",
        "nvidia-cuda-cupti", "nvidia-cuda-cupti-cu11", "nvidia-cuda-cupti-cu12", "nvidia-cuda-nvcc",
        "nvidia-cuda-nvcc-cu11", "nvidia-cuda-nvcc-cu12", "nvidia-cuda-nvrtc",
        "nvidia-cuda-nvrtc-cu11", "nvidia-cuda-nvrtc-cu12"}},
      {"cudnn", {"nvidia-cudnn-cu11", "nvidia-cudnn-cu12", "nvidia-cudnn-cu13"}},
      {"nccl", {"nvidia-nccl-cu11", "nvidia-nccl-cu12", "nvidia-nccl-cu13"}},
  };
  return packages;
}

std::string parse_library_version(std::string_view text) {
  text = trim(text);
  if (text.empty()) {
    throw Error(Exit::bad_input, "the version is empty", R"(write one such as "12.9" or ">=9.10")");
  }
  const bool is_series = text.ends_with(".*") || text.ends_with(".x");
  const std::string numbers(is_series ? text.substr(0, text.size() - 2) : text);
  const auto version = Version::parse(numbers);
  if ((version && version->part(0) >= 100) || text.starts_with("cu")) {
    throw Error(
        Exit::bad_input, fmt::format("'{}' is not a library's version with its dots", text),
        R"(write "12.8" for cu128 or 12080, and "9.10.2" for 91002; a driver goes under [target])");
  }
  return version ? "==" + numbers + ".*" : parse_specifiers(text);
}

}  // namespace stackpin
