#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "util/text.hpp"

namespace stackpin {

/// A file that opens libraries at run time, which are therefore not in its needed libraries.
struct OpenedLibraries {
  std::string path;
  Strings libraries;
};

/// An entry of data/frameworks.toml, which explains each field.
struct Framework {
  using Variables = std::map<std::string, std::string>;

  struct SmokeCheck {
    std::string name;
    std::string function;
    Strings packages;
    Strings needs;
    Variables environment;
    bool computes = true;
    bool needs_gpu = false;
  };

  std::string name;
  Strings packages;
  Strings base_packages;

  Strings native_packages;
  Strings gpu_code_in;
  std::string cpu_only_hint;
  Strings accelerator_from;
  std::map<std::string, Strings> plugins;
  Strings cpu_builds;
  bool usual_on_cpu = false;

  Strings libraries;
  Strings symbols;
  Strings essential_files;
  Strings optional_files;
  std::vector<OpenedLibraries> opens;
  Strings abi_packages;

  Strings covers;
  Strings also_checks;
  std::map<std::string, Variables> environment;
  Variables check_environment;
  std::vector<SmokeCheck> checks;

  /// It has checks, and none of them can run on a CPU.
  [[nodiscard]] bool needs_gpu() const {
    return !checks.empty() && std::ranges::all_of(checks, &SmokeCheck::needs_gpu);
  }
};

struct FrameworkTable {
  std::vector<Framework> frameworks;
  /// The file's own `builds_for` and those of all its frameworks, by the accelerator's name.
  std::map<std::string, Strings> builds_for;
  Strings vendor_libraries;
  Strings from_own_index;
  Strings copied_to_own_index;
};

/// Throws an Error, with the line, for an unknown key or a value of the wrong type.
FrameworkTable parse_framework_table(std::string_view text);

/// The one that is compiled in.
const FrameworkTable& framework_table();

inline const std::vector<Framework>& frameworks() {
  return framework_table().frameworks;
}

/// `name` must be in the table.
inline const Framework& framework_named(std::string_view name) {
  return *std::ranges::find(frameworks(), name, &Framework::name);
}

}  // namespace stackpin
