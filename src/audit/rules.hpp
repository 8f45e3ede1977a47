#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/frameworks.hpp"
#include "util/glob.hpp"
#include "util/text.hpp"
#include "util/version.hpp"

namespace stackpin {

/// data/rules.toml, which explains each field, with what the frameworks add to the same fields.
struct Rules {
  struct Pair {
    std::string package;
    std::string versions;
    std::string with;
    std::vector<std::uint64_t> gpus;
    std::string other;
    std::string must_be;
    bool needed = false;
    std::string code;
    Severity severity = Severity::error;
    std::string why;
    std::string source;
  };

  struct Compiling {
    Strings packages;
    std::string shown_by;
    Strings unless;
    std::string feature;
    Strings programs;
    Strings files;
    std::string hint;
    std::string compiler;
    Strings optional_beside;
    Strings essential_to;
    bool also_on_cpu = false;
    bool falls_back = false;
  };

  struct BuildChoice {
    std::string package;
    std::string files;
    std::string takes_nearest;
  };

  Strings driver_libraries;
  Strings runtime_libraries;
  Strings optional_libraries;
  Strings optional_files;
  Strings driver_symbols;
  Strings essential_files;
  std::map<std::string, std::string> package_of_library;
  Strings optional_packages;
  Strings interchangeable_packages;
  std::vector<OpenedLibraries> opens;
  std::vector<Pair> pairs;
  Strings needed_when_named;
  std::vector<Compiling> compiling;
  std::vector<BuildChoice> build_choices;
  std::map<std::string, std::string> package_of_module;
  std::map<Version, Version> glibcxx_by_glibc;

  /// The package that has this library, less any -cu12 at its end.
  [[nodiscard]] std::optional<std::string> package_of(const std::string& library) const;

  [[nodiscard]] bool is_essential(const std::string& path) const;

  /// The libstdc++ of the usual distribution with this glibc.
  [[nodiscard]] Version glibcxx_with(const Version& glibc) const;
};

const Rules& rules();

}  // namespace stackpin
