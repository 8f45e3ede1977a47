#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/lock.hpp"
#include "python/marker.hpp"
#include "python/requirement.hpp"

namespace stackpin {

/// A wheel or a source distribution in another tool's lock.
struct PinnedFile {
  std::string name;
  /// Empty where the lock does not give it.
  std::string url;
  std::string sha256;
  std::optional<std::uint64_t> size;
};

struct PinnedPackage {
  std::string name;
  std::string version;
  /// In a Project, this asks of nothing but Python's patch number.
  std::string marker;
  /// Empty for the user's usual ones.
  std::string index;
  /// In a Project, those for its Python and processor, with any glibc.
  std::vector<PinnedFile> wheels;
  std::optional<PinnedFile> sdist;
  /// For a package that is on no index. A git revision in it is a commit.
  std::optional<Source> source;

  /// `name==version`, or its source.
  [[nodiscard]] Requirement requirement() const {
    return {name, {}, source ? "" : "==" + version, marker, source};
  }
};

struct PinnedCondaPackage {
  CondaPackage package;
  std::string url;
  /// Its name on a Python index, where the lock gives one.
  std::string python_name;
  /// The names of the packages that it needs.
  Strings depends;
};

struct CondaEnvironment {
  /// Those of a lock.
  std::vector<PinnedCondaPackage> pins;
  /// Those of an environment file, as it writes them.
  Strings specs;
  Strings channels;
};

/// Among a request's wanted names, this is the group although an extra has its name too.
inline std::string as_group(const std::string& name) {
  return "group:" + normalize_name(name);
}

/// Which of another tool's files to read, and for what.
struct ProjectRequest {
  fs::path path;
  /// The extras, groups, workspace member or environment that follow the path in brackets.
  Strings wanted;
  /// None lets the project choose.
  std::optional<Version> python;
  Platform platform = linux_amd64;

  [[nodiscard]] fs::path folder() const { return path.parent_path(); }
  [[nodiscard]] MarkerValues markers_for(const Version& series) const {
    return {series, std::string(platform.machine)};
  }
};

/// What such a file says, for one Python and platform.
struct Project {
  /// Empty where nothing tells it.
  std::string name;
  Version python;
  Strings requirements;
  Strings constraints;
  Strings overrides;
  Strings indexes;
  /// Those of [tool.uv], which uv's settings already give within the project's folder.
  Strings uv_indexes;
  /// The only index of each of these packages.
  std::map<std::string, std::string> package_indexes;
  /// Sorted by name. None unless the file is a lock.
  std::optional<std::vector<PinnedPackage>> pins;
  std::optional<CondaEnvironment> conda;
  /// The extras, groups or environments that were not asked for.
  Strings unselected;
  /// A sentence for each setting that has no equal here.
  Strings not_kept;
  /// Those of them that still matter once the versions are pinned.
  Strings build_settings;
  /// A sentence for each thing that the file asks for, and that is not among the rest.
  Strings unread;
};

}  // namespace stackpin
