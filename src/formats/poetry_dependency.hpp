#pragma once

#include <vector>

#include "python/requirement.hpp"
#include "util/toml_reader.hpp"

namespace stackpin {

/// Poetry's "^1.2 || ~2.0" as specifiers, with || still between the alternatives.
std::string from_poetry_range(std::string_view text);

/// A dependency as Poetry writes it, in a project or in a lock.
struct PoetryDependency {
  /// Its specifiers may have alternatives, and neither they nor its marker have been checked.
  Requirement requirement;
  bool is_optional = false;
  /// The name of its [[tool.poetry.source]].
  std::string index;
  bool allows_prereleases = false;
};

/// Reads a table of them. One name may have several, each with its marker.
std::vector<PoetryDependency> read_poetry_dependencies(const TomlReader& file, TomlView table);

}  // namespace stackpin
