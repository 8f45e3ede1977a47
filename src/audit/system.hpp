#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "model/lock.hpp"
#include "model/tools.hpp"

namespace stackpin {

enum class Presence : std::uint8_t { present, absent, unknown };

/// The libraries and tools around an environment, beyond the C and C++ runtimes.
struct System {
  enum class Knowledge : std::uint8_t {
    none,     ///< A base image that was not read, which may have anything.
    no_cuda,  ///< That of a requirements file, which is only assumed to have no CUDA toolkit.
    whole,
  };

  /// How the user adds to it.
  enum class Installer : std::uint8_t {
    apt,         ///< An image, an environment or a requirements file.
    stack_file,  ///< `system`.
    lock,        ///< `system`, or `lock` by itself.
    other_base,  ///< A stack whose base has no apt.
  };

  Knowledge knowledge = Knowledge::whole;
  std::set<std::string> sonames;
  /// Those of `tools` that it has.
  std::set<std::string> programs;
  /// Debian packages, whose names follow their libraries' sonames.
  PackageVersions debian;
  /// Python also finds modules in folders that were not read.
  bool has_other_modules = false;
  /// The environment variables that it sets.
  std::set<std::string> variables;
  /// Sonames and tools that it may have, although they were not seen.
  std::set<std::string> unsure;
  /// `debian` has packages of the user's choice, whose names may not show all their libraries.
  bool has_unlisted_libraries = false;
  Installer installer = Installer::apt;
  /// The Debian package with its Python's headers. Empty where that Python is not Debian's.
  std::string headers_package = "python3-dev";

  /// "x86_64" or "aarch64". Empty for any other processor, and where it is not known.
  std::string machine;

  static System of(const Lock& lock);

  /// `need` is a soname, or one of `tools`.
  [[nodiscard]] Presence find(const std::string& need) const;

  /// The Debian packages that would supply it, if they exist. None for any part of CUDA or of a
  /// framework, since Debian's versions of those do not go with the wheels.
  [[nodiscard]] Strings debian_packages_for(const std::string& need) const;

  /// What the user can do so that the system has these. `cuda` is the set's, where it is known.
  [[nodiscard]] std::string hint_for(const Strings& needs, const Version& cuda = {}) const;
};

}  // namespace stackpin
