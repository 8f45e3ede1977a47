#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "model/lock.hpp"

namespace stackpin {

/// What a system may supply besides libraries, as Finding::system_needs names it.
namespace tools {
inline constexpr const char* c_compiler = "gcc";
inline constexpr const char* cxx_compiler = "g++";
inline constexpr const char* python_headers = "Python.h";
inline constexpr const char* nvcc = "nvcc";
inline constexpr const char* ptxas = "ptxas";
}  // namespace tools

enum class Presence : std::uint8_t { present, absent, unknown };

/// The libraries and tools around an environment, beyond the C and C++ runtimes.
struct System {
  enum class Knowledge : std::uint8_t {
    none,     ///< A base image that was not read, which may have anything.
    no_cuda,  ///< That of a requirements file, which is only assumed to have no CUDA toolkit.
    whole,
  };

  Knowledge knowledge = Knowledge::whole;
  std::set<std::string> sonames;
  /// Those of `tools` that it has.
  std::set<std::string> programs;
  /// Debian packages, whose names follow their libraries' sonames.
  PackageVersions debian;
  /// Python also finds modules in folders that were not read.
  bool has_other_modules = false;

  static System of(const Lock& lock);

  /// `need` is a soname, or one of `tools`.
  [[nodiscard]] Presence find(const std::string& need) const;

  /// What the user can do so that the system has these.
  [[nodiscard]] std::string hint_for(const Strings& needs) const;
};

}  // namespace stackpin
