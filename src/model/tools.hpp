#pragma once

#include <functional>
#include <set>
#include <string>

#include "util/version.hpp"

namespace stackpin {

/// What a system may supply besides libraries, as Finding::system_needs names it.
namespace tools {
inline constexpr const char* c_compiler = "gcc";
inline constexpr const char* cxx_compiler = "g++";
inline constexpr const char* python_headers = "Python.h";
inline constexpr const char* nvcc = "nvcc";
inline constexpr const char* ptxas = "ptxas";
}  // namespace tools

bool is_tool(const std::string& need);

/// Whether a ToolFinder may ask for this file.
bool may_be_tool(const std::string& path);

/// Looks for tools in an image or on this machine, where the packages that run them do.
struct ToolFinder {
  /// The file that a path leads to, with its links followed. Empty if there is none.
  std::function<std::string(const std::string& path)> file_at;
  /// Empty for one that is not set.
  std::function<std::string(const std::string& name)> variable;

  [[nodiscard]] std::set<std::string> compilers() const;

  /// Whether the Python of this series in the folder `bin` has its headers.
  [[nodiscard]] bool has_python_headers(const std::string& bin, const Version& series) const;
};

}  // namespace stackpin
