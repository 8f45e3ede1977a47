#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "python/source.hpp"
#include "util/text.hpp"

namespace stackpin {

/// A package name in its normal form: lower case, with one dash for each run of `-_.`.
std::string normalize_name(std::string_view name);

/// Reads a list of version specifiers such as ">= 2.0, <3", and gives it without spaces.
/// Throws an Error with the likely spelling.
std::string parse_specifiers(std::string_view text);

/// A Python requirement. We check its form, so that a typo is reported with its line.
/// What it means is for uv to say.
struct Requirement {
  std::string name;
  Strings extras;
  std::string specifiers;
  std::string marker;
  /// What follows an @, in place of specifiers.
  std::optional<Source> source;

  /// Throws an Error with the likely spelling.
  static Requirement parse(std::string_view text);

  /// One spelling for all that mean the same: `jax[cuda12]>=0.6; sys_platform == 'linux'`.
  [[nodiscard]] std::string str() const;
};

inline std::set<std::string> names_in_requirements(const Strings& requirements) {
  std::set<std::string> names;
  for (const std::string& text : requirements) {
    names.insert(Requirement::parse(text).name);
  }
  return names;
}

/// As an override, this keeps a package from being installed.
inline std::string exclusion_of(const std::string& name) {
  return name + "; sys_platform == 'never'";
}

/// Reads a limit on a package's version, and gives its normal form.
std::string parse_constraint(std::string_view text);

}  // namespace stackpin
