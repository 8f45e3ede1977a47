#include <fmt/core.h>

#include <set>

#include "formats/project_tables.hpp"
#include "formats/pyproject.hpp"
#include "formats/source_spelling.hpp"
#include "model/rebase.hpp"
#include "python/indexes.hpp"
#include "python/uv_workspace.hpp"
#include "util/glob.hpp"

namespace stackpin {
namespace {

class UvSources {
 public:
  UvSources(const TomlReader& file, const TomlReader& root, const MarkerValues& values,
            Project& project)
      : m_file(file), m_root(root), m_values(values), m_project(project) {}

  void apply(Requirement& requirement) {
    for (const TomlReader* file : {&m_file, &m_root}) {
      for (const auto& [name, node] : file->entries_in(file->root()["tool"]["uv"]["sources"])) {
        if (normalize_name(name) != requirement.name) {
          continue;
        }
        for (const TomlView entry : node.is_array() ? file->items_in(node) : std::vector{node}) {
          file->at(*entry.node(), [&] { apply_entry(*file, entry, requirement); });
        }
        return;
      }
    }
  }

 private:
  void apply_entry(const TomlReader& file, TomlView entry, Requirement& requirement) {
    const auto is_selected = [&](const char* key, const std::set<std::string>& names) {
      return !entry[key] || names.contains(normalize_name(entry[key].value_or("")));
    };
    if (!is_selected("extra", m_values.extras) || !is_selected("group", m_values.groups) ||
        !reduce_marker(entry["marker"].value_or(""), m_values)) {
      return;
    }
    if (!entry["index"]) {
      requirement.source = rebased(source_of(entry, file.folder(), requirement.name), file.folder(),
                                   m_file.folder());
      requirement.specifiers.clear();
    } else if (const auto index = index_named(entry["index"].value_or(""))) {
      tie_to_index(requirement.name, *index, m_project);
    }
  }

  [[nodiscard]] Source source_of(TomlView entry, const fs::path& folder,
                                 const std::string& package) const {
    const auto text = [&](const char* key) { return entry[key].value_or(std::string()); };
    if (entry["git"]) {
      return git_source(text("git"), text("rev") + text("tag") + text("branch"),
                        text("subdirectory"));
    }
    if (entry["url"]) {
      return archive_source(text("url"), "", text("subdirectory"));
    }
    if (entry["path"]) {
      return local_source(text("path"), folder);
    }
    if (!entry["workspace"].value_or(false)) {
      throw Error(Exit::bad_input,
                  fmt::format("the source of {} is of a kind that is not read", package),
                  "give it an index, git, url, path or workspace = true");
    }
    for (const fs::path& member :
         uv_workspace_members(fs::absolute(m_root.folder() / ".").lexically_normal())) {
      if (project_name(member) == package) {
        return local_source(member, folder);
      }
    }
    throw Error(Exit::bad_input, fmt::format("no member of the workspace is named {}", package),
                "check `members` under [tool.uv.workspace], and that its folder is here");
  }

  std::optional<std::string> index_named(const std::string& name) {
    for (const TomlReader* file : {&m_file, &m_root}) {
      for (const TomlView index : file->items_in(file->root()["tool"]["uv"]["index"])) {
        if (index["name"] == name) {
          return keepable_index(index["url"].value_or(""), name, m_project);
        }
      }
    }
    throw Error(Exit::bad_input, fmt::format("no [[tool.uv.index]] is named '{}'", name),
                "add that index, or correct the name");
  }

  const TomlReader& m_file;
  const TomlReader& m_root;
  const MarkerValues& m_values;
  Project& m_project;
};

void add_uv_indexes(const TomlReader& root, TomlView uv, Project& project) {
  const auto add = [&](TomlView address, const std::string& name) {
    const auto index =
        address ? keepable_index(root.text_in(address), name, project) : std::nullopt;
    if (index) {
      project.uv_indexes.push_back(*index);
    }
  };
  TomlView last = uv["index-url"];
  for (const TomlView index : root.items_in(uv["index"])) {
    if (index["default"].value_or(false)) {
      last = index["url"];
    } else if (!index["explicit"].value_or(false)) {
      add(index["url"], root.text_in(index["name"]));
    }
  }
  for (const TomlView address : root.items_in(uv["extra-index-url"])) {
    add(address, "extra-index-url");
  }
  for (const TomlView address : root.items_in(uv["find-links"])) {
    if (is_page_of_links(root.text_in(address))) {
      add(address, "find-links");
    } else {
      project.not_kept.emplace_back(
          "a find-links of [tool.uv] that is no .html page, which counts only within the project's "
          "folder");
    }
  }
  add(last, "default");
}

}  // namespace

std::optional<std::string> keepable_index(const std::string& address, const std::string& name,
                                          Project& project) {
  try {
    return parse_index(address);
  } catch (const Error& error) {
    project.not_kept.push_back(
        fmt::format("the index '{}': {}", name, without_credentials(error.what())));
    return std::nullopt;
  }
}

void tie_to_index(const std::string& package, const std::string& index, Project& project) {
  if (const std::string& known = project.package_indexes.try_emplace(package, index).first->second;
      known != index) {
    throw Error(Exit::bad_input,
                fmt::format("{} would come from both {} and {}", package, known, index),
                "ask for only one of the extras or groups that choose its index");
  }
}

void add_uv_settings(const TomlReader& root, Project& project) {
  const TomlView uv = root.root()["tool"]["uv"];
  add_uv_indexes(root, uv, project);
  if (fs::exists(root.folder() / "uv.toml")) {
    project.not_kept.emplace_back(
        "uv.toml, whose indexes count only when stackpin runs in that folder");
  }
  for (const auto& [key, list] : {std::pair("constraint-dependencies", &project.constraints),
                                  std::pair("override-dependencies", &project.overrides)}) {
    for (const TomlView item : root.items_in(uv[key])) {
      if (!item.is_string() || root.value(*item.node(), Requirement::parse).source) {
        project.not_kept.push_back(
            fmt::format("an entry of {} that is more than a range of versions", key));
      } else {
        list->push_back(list == &project.constraints
                            ? parse_constraint(root.text_in(item))
                            : Requirement::parse(root.text_in(item)).str());
      }
    }
  }
  for (const TomlView item : root.items_in(uv["exclude-dependencies"])) {
    project.overrides.push_back(exclusion_of(root.value(*item.node(), Requirement::parse).name));
  }
  static const std::map<std::string, std::string> others = {
      {"build-constraint-dependencies", "a build follows `constraints`"},
      {"config-settings", "a build takes variables, under [source.NAME]"},
      {"config-settings-package", "a build takes variables, under [source.NAME]"},
      {"dependency-metadata", "a package's own metadata counts"},
      {"exclude-newer", "`lock --as-of` takes a date"},
      {"exclude-newer-package", "`lock --as-of` takes a date"},
      {"extra-build-dependencies", "a build gets the locked torch or JAX unasked"},
      {"extra-build-variables", "they go under [source.NAME] as `env`"},
      {"index-strategy", "the first of `indexes` that has a fitting version wins"},
      {"no-binary", "a wheel is taken where one fits"},
      {"no-binary-package", "a wheel is taken where one fits"},
      {"prerelease", "mode = \"nightly\" allows pre-releases"},
      {"resolution", "the newest versions that fit are taken"}};
  for (const auto& [key, instead] : others) {
    if (uv[key]) {
      project.not_kept.push_back(fmt::format("{} of [tool.uv]; here, {}", key, instead));
      if (matches_any({"*build*", "config-*", "no-binary*", "dependency-metadata"}, key)) {
        project.build_settings.push_back(project.not_kept.back());
      }
    }
  }
}

void apply_uv_sources(const TomlReader& file, const TomlReader& root, const MarkerValues& values,
                      Project& project) {
  UvSources sources(file, root, values, project);
  for (std::string& text : project.requirements) {
    Requirement requirement = Requirement::parse(text);
    if (!requirement.source && reduce_marker(requirement.marker, values)) {
      sources.apply(requirement);
      text = requirement.str();
    }
  }
}

}  // namespace stackpin
