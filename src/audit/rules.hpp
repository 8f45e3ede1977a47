#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "util/text.hpp"
#include "util/version.hpp"

namespace stackpin {

/// data/rules.toml, which explains each field.
struct Rules {
  struct Framework {
    Strings packages;
    Strings gpu_code_in;
    std::string hint;
  };

  struct Opens {
    std::string path;
    Strings libraries;
  };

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

  Strings driver_libraries;
  Strings runtime_libraries;
  Strings optional_libraries;
  Strings optional_files;
  Strings driver_symbols;
  Strings torch_symbols;
  Strings essential_libraries;
  std::map<std::string, std::string> carriers;
  Strings optional_packages;
  Strings interchangeable_packages;
  std::vector<Framework> frameworks;
  std::vector<Opens> opens;
  std::vector<Pair> pairs;
  std::map<Version, Version> glibcxx_by_glibc;

  /// The package that has this library, less any -cu12 at its end.
  [[nodiscard]] std::optional<std::string> carrier_of(const std::string& library) const;

  [[nodiscard]] bool is_essential(const std::string& path) const;

  /// The libstdc++ of the usual distribution with this glibc.
  [[nodiscard]] Version glibcxx_with(const Version& glibc) const;
};

const Rules& rules();

bool matches(const std::string& pattern, const std::string& text);
bool matches_any(const Strings& patterns, const std::string& text);

}  // namespace stackpin
