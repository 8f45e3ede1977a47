#include "python/uv_workspace.hpp"

#include <fnmatch.h>
#include <glob.h>
#include <toml++/toml.h>

#include <algorithm>
#include <optional>
#include <span>

#include "util/file.hpp"
#include "util/nesting.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

struct ProjectFile {
  fs::path folder;
  toml::table file;

  [[nodiscard]] toml::node_view<const toml::node> workspace() const {
    return file["tool"]["uv"]["workspace"];
  }
};

/// The nearest pyproject.toml, from `folder` up. One that is not TOML counts as empty.
std::optional<ProjectFile> nearest_project(fs::path folder) {
  for (std::error_code unreadable; !fs::is_regular_file(folder / "pyproject.toml", unreadable);) {
    if (folder == folder.parent_path()) {
      return std::nullopt;
    }
    folder = folder.parent_path();
  }
  try {
    return ProjectFile{folder, toml::parse(read_shallow_toml(folder / "pyproject.toml"))};
  } catch (const toml::parse_error&) {
    return ProjectFile{folder, {}};
  }
}

/// Whether a pattern in the workspace's list `key` matches `folder`.
bool lists(const ProjectFile& root, const char* key, const fs::path& folder) {
  const toml::array* patterns = root.workspace()[key].as_array();
  const std::string path = folder.lexically_relative(root.folder) / "";
  return patterns != nullptr && std::ranges::any_of(*patterns, [&](const toml::node& node) {
           const std::string pattern = (fs::path(node.value_or("")) / "").lexically_normal();
           return fnmatch(pattern.c_str(), path.c_str(),
                          contains(pattern, "**") ? 0 : FNM_PATHNAME) == 0;
         });
}

/// The next project or workspace above `folder`.
std::optional<ProjectFile> enclosing_project(fs::path folder) {
  while (folder != folder.parent_path()) {
    std::optional<ProjectFile> outer = nearest_project(folder.parent_path());
    if (!outer || outer->workspace() || outer->file.contains("project")) {
      return outer;
    }
    folder = outer->folder;
  }
  return std::nullopt;
}

}  // namespace

fs::path uv_workspace_root(const fs::path& folder) {
  const std::optional<ProjectFile> project = nearest_project(folder);
  if (!project || !project->file["tool"]["uv"]["managed"].value_or(true)) {
    return folder;
  }
  if (project->workspace()) {
    return project->folder;
  }
  if (!project->file.contains("project")) {
    return folder;
  }
  const std::optional<ProjectFile> outer = enclosing_project(project->folder);
  if (outer && lists(*outer, "members", project->folder) &&
      !lists(*outer, "exclude", project->folder)) {
    return outer->folder;
  }
  return project->folder;
}

std::vector<fs::path> uv_workspace_members(const fs::path& root) {
  std::vector<fs::path> members = {root};
  const ProjectFile project = nearest_project(root).value_or(ProjectFile());
  for (std::size_t i = 0; project.workspace()["members"][i]; ++i) {
    const fs::path pattern = fs::path(replace_all(root.string(), "[", "\\[")) /
                             project.workspace()["members"][i].value_or("");
    glob_t found = {};
    glob(pattern.c_str(), GLOB_ONLYDIR, nullptr, &found);
    for (const char* folder : std::span(found.gl_pathv, found.gl_pathc)) {
      if (!lists(project, "exclude", folder)) {
        members.emplace_back(folder);
      }
    }
    globfree(&found);
  }
  return members;
}

}  // namespace stackpin
