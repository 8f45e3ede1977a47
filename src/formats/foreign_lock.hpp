#pragma once

#include <functional>
#include <set>
#include <vector>

#include "formats/project.hpp"

namespace stackpin {

/// Packages, each with an index that the project gave it.
using TiedPackages = std::set<std::pair<std::string, std::string>>;

/// A lock of another tool, before a Python has been chosen.
struct ForeignLock {
  /// Specifiers, in which || parts alternatives.
  std::string requires_python;
  /// Markers, of which one must hold. Empty for any.
  Strings environments;
  /// The selected extras and groups, which markers may ask for.
  std::set<std::string> extras;
  std::set<std::string> groups;
  Strings unselected;
  /// Empty unless the lock records them.
  Strings overrides;
  /// Empty unless the lock records them.
  TiedPackages tied;
  /// The pyproject.toml that it was made from, with what of that is selected. Its path is empty
  /// where that is not known.
  ProjectRequest made_from;
  /// Its packages, each with its marker. A lock that has no markers follows the `project`.
  std::function<std::vector<PinnedPackage>(const MarkerValues& values, const Project& project)>
      packages;
};

/// Chooses the Python, keeps the packages and files that apply, and holds them to the project.
Project select_from_lock(const ForeignLock& lock, const ProjectRequest& request);

/// Sorts the wanted names into the lock's extras and groups. An extra wins over a group of its
/// name.
void select_sets(const ProjectRequest& request, const Strings& extras, const Strings& groups,
                 ForeignLock& lock);

/// The file that ends a URL or a path.
std::string file_name_of(const std::string& address);

/// The digits of "sha256:...", and nothing for another kind of hash.
std::string sha256_in(const std::string& hash);

/// `text` is a pylock.toml. Relative paths in it start at the request's folder.
ForeignLock parse_pylock_text(std::string_view text, const ProjectRequest& request);

Project read_pylock(const ProjectRequest& request);
Project read_uv_lock(const ProjectRequest& request);
Project read_poetry_lock(const ProjectRequest& request);

}  // namespace stackpin
