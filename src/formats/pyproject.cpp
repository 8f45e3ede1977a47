#include "formats/pyproject.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/poetry_dependency.hpp"
#include "formats/project_python.hpp"
#include "formats/project_tables.hpp"
#include "model/rebase.hpp"
#include "python/uv_workspace.hpp"
#include "util/console.hpp"
#include "util/nesting.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

/// Each marker on the way to an extra makes it another, so a few lines can name millions.
constexpr std::size_t most_inclusions = 10'000;

class Pyproject : public TomlReader {
 public:
  explicit Pyproject(const fs::path& path) : TomlReader(read_user_text(path), path), m_path(path) {
    for (const auto& [name, node] : entries_in(root()["project"]["optional-dependencies"])) {
      m_sets[normalize_name(name)] = node.node();
    }
    for (const auto& [name, node] : entries_in(root()["dependency-groups"])) {
      m_sets[as_group(name)] = node.node();
    }
  }

  [[nodiscard]] std::optional<std::string> name() const {
    const auto text =
        (root().contains("project") ? root()["project"] : poetry())["name"].value<std::string>();
    return text ? std::optional(normalize_name(*text)) : std::nullopt;
  }

  [[nodiscard]] bool has_dependencies() const {
    return poetry()["dependencies"] || (root().contains("project") && !is_dynamic());
  }

  [[nodiscard]] Strings set_names() const {
    std::set<std::string> names = poetry_sets(*this, "extras");
    names.merge(poetry_sets(*this, "group"));
    for (const auto& [key, node] : m_sets) {
      names.insert(bare(key));
    }
    if (root()["tool"]["uv"]["dev-dependencies"]) {
      names.insert("dev");
    }
    return {names.begin(), names.end()};
  }

  void refuse_what_it_does_not_say(const Strings& wanted) const {
    const char* hint = "list them in a requirements file, or add the project itself: NAME @ .";
    if (!has_dependencies() && is_dynamic()) {
      fail(*root()["project"]["dynamic"].node(),
           "its dependencies are dynamic, so only a build can tell them", hint);
    }
    if (!has_dependencies() && wanted.empty()) {
      throw Error(Exit::bad_input, m_path.string() + " has no [project] with its dependencies",
                  hint);
    }
    if (root()["tool"]["pixi"]) {
      warn(m_path.string() + ": left out [tool.pixi]; its packages are in pixi.lock");
    }
    std::ranges::for_each(wanted, [this](const std::string& name) { require_set(name); });
  }

  /// With no sources of uv's. `values` is then what their markers are to be read by.
  Project read(const ProjectRequest& request, MarkerValues& values) {
    Project project = {name().value_or(""), python_choices(request, required_python()).at(0)};
    if (const toml::node* node = root()["project"]["dependencies"].node()) {
      add_list(*node, "");
    }
    values = request.markers_for(project.python);
    const auto select = [&](const std::string& key) {
      (key == bare(key) ? values.extras : values.groups).insert(bare(key));
    };
    for (const std::string& name : request.wanted) {
      select(key_of(name));
      if (m_sets.contains(key_of(name))) {
        add_set(key_of(name), "");
      }
    }
    if (const TomlView list = root()["tool"]["uv"]["dev-dependencies"];
        list && values.groups.contains("dev")) {
      add_list(*list.node(), "");
    }
    for (const auto& [key, marker] : m_added) {
      select(key);
    }
    project.requirements = m_requirements;
    add_poetry_tables(*this, values, project);
    std::ranges::copy_if(set_names(), std::back_inserter(project.unselected),
                         [&](const std::string& name) {
                           return !values.extras.contains(name) && !values.groups.contains(name);
                         });
    return project;
  }

 private:
  [[nodiscard]] TomlView poetry() const { return root()["tool"]["poetry"]; }

  static std::string bare(const std::string& key) { return key.substr(key.find(':') + 1); }

  /// An extra wins over a group of its name.
  [[nodiscard]] std::string key_of(const std::string& text) const {
    const std::string name = normalize_name(bare(text));
    const bool is_extra = m_sets.contains(name) || poetry_sets(*this, "extras").contains(name);
    return is_extra && text == bare(text) ? name : as_group(name);
  }

  [[nodiscard]] bool is_dynamic() const {
    const toml::node* dynamic = root()["project"]["dynamic"].node();
    return dynamic != nullptr && std::ranges::count(words(*dynamic), "dependencies") > 0;
  }

  [[nodiscard]] std::string required_python() const {
    if (const TomlView range = poetry()["dependencies"]["python"]) {
      return from_poetry_range(text_in(range));
    }
    const TomlView specifiers = root()["project"]["requires-python"];
    try {
      return parse_specifiers(text_in(specifiers));
    } catch (const Error& error) {
      fail(*specifiers.node(), std::string("requires-python: ") + error.what(), error.hint());
    }
  }

  void require_set(const std::string& name) const {
    if (const Strings names = set_names(); std::ranges::count(names, normalize_name(name)) == 0) {
      throw Error(Exit::bad_input,
                  fmt::format("{} has no extra or group '{}'", m_path.string(), name),
                  names.empty() ? "leave it out" : suggest(name, names));
    }
  }

  void add_set(const std::string& key, const std::string& marker) {
    const auto set = m_sets.find(key);
    if (set == m_sets.end()) {
      require_set(bare(key));
      return;
    }
    if (m_open.contains(set->first) || !m_added.emplace(set->first, marker).second) {
      return;
    }
    m_open.insert(set->first);
    if (m_added.size() > most_inclusions) {
      fail(
          *set->second,
          fmt::format("its extras include one another in over {} ways, the limit", most_inclusions),
          "list the requirements in a requirements file");
    }
    at(*set->second, [&] { require_shallow(m_open.size(), "its extras and groups"); });
    add_list(*set->second, marker);
    m_open.erase(set->first);
  }

  void add_list(const toml::node& node, const std::string& marker) {
    for (const toml::node& item : array(node)) {
      if (item.is_table() && item.as_table()->contains("include-group")) {
        add_set(as_group(text_of(*item.as_table()->get("include-group"))), marker);
        continue;
      }
      Requirement requirement = value(item, Requirement::parse);
      requirement.marker = both_markers(marker, requirement.marker);
      if (requirement.name != name()) {
        m_requirements.push_back(requirement.str());
        continue;
      }
      // An extra may be made of the project's other extras.
      for (const std::string& extra : requirement.extras) {
        add_set(key_of(extra), requirement.marker);
      }
    }
  }

  fs::path m_path;
  /// By the name of an extra, or by as_group().
  std::map<std::string, const toml::node*> m_sets;
  std::set<std::string> m_open;
  /// Each set, with its marker.
  std::set<std::pair<std::string, std::string>> m_added;
  Strings m_requirements;
};

/// The pyproject.toml whose [tool.uv] holds for the project at `path`.
TomlReader workspace_root_of(const fs::path& path) {
  const fs::path folder = fs::absolute(path).lexically_normal().parent_path();
  const fs::path root = uv_workspace_root(folder);
  const fs::path file = root == folder ? path : root / "pyproject.toml";
  return {read_user_text(file), file};
}

/// Reads a project, and the local ones that it takes through uv's sources, since their sources
/// count too.
class ProjectTree {
 public:
  Project read(Pyproject& file, const ProjectRequest& request, std::size_t depth) {
    require_shallow(depth, "projects that depend on one another");
    MarkerValues values;
    Project project = file.read(request, values);
    const Strings as_written = project.requirements;
    apply_uv_sources(file, workspace_root_of(request.path), values, project);
    for (std::size_t i = 0; i < as_written.size(); ++i) {
      const Requirement requirement = Requirement::parse(project.requirements[i]);
      if (project.requirements[i] != as_written[i] && requirement.source &&
          requirement.source->kind == Source::Kind::path) {
        const fs::path folder =
            (request.folder() / requirement.source->location).lexically_normal();
        add_member(
            {folder / "pyproject.toml", requirement.extras, project.python, request.platform},
            request.folder(), depth, project);
      }
    }
    return project;
  }

 private:
  void add_member(const ProjectRequest& request, const fs::path& folder, std::size_t depth,
                  Project& project) {
    if (!lists_dependencies(request.folder()) ||
        !m_seen.emplace(fs::canonical(request.path), request.wanted).second) {
      return;
    }
    Pyproject file(request.path);
    const Project member = read(file, request, depth + 1);
    for (const std::string& text : member.requirements) {
      project.requirements.push_back(
          rebased(Requirement::parse(text), request.folder(), folder).str());
    }
    for (const auto& [package, index] : member.package_indexes) {
      tie_to_index(package, index, project);
    }
    std::ranges::copy(member.not_kept, std::back_inserter(project.not_kept));
  }

  std::set<std::pair<fs::path, Strings>> m_seen;
};

}  // namespace

Project read_pyproject(const ProjectRequest& request) {
  Pyproject file(request.path);
  file.refuse_what_it_does_not_say(request.wanted);
  Project project = ProjectTree().read(file, request, 0);
  const TomlReader root = workspace_root_of(request.path);
  add_uv_settings(root, project);
  // Their indexes count, although the project may not name those packages.
  Project overridden = {.requirements = project.overrides,
                        .package_indexes = project.package_indexes};
  apply_uv_sources(root, root, request.markers_for(project.python), overridden);
  project.package_indexes = overridden.package_indexes;
  const std::set<std::string> listed = names_in_requirements(project.requirements);
  for (const std::string& text : overridden.requirements) {
    if (const Requirement requirement = Requirement::parse(text);
        requirement.source && !listed.contains(requirement.name)) {
      project.requirements.push_back(rebased(requirement, root.folder(), request.folder()).str());
    }
  }
  return project;
}

Project read_pyproject_beside_lock(const ProjectRequest& request) {
  if (!fs::is_regular_file(request.path)) {
    return {};
  }
  Pyproject file(request.path);
  MarkerValues values;
  Project project = file.read(request, values);
  if (!file.has_dependencies()) {
    project.requirements.clear();
  }
  add_uv_settings(workspace_root_of(request.path), project);
  return project;
}

bool lists_dependencies(const fs::path& folder) {
  const fs::path path = folder / "pyproject.toml";
  return fs::is_regular_file(path) && Pyproject(path).has_dependencies();
}

std::optional<std::string> project_name(const fs::path& folder) {
  const fs::path path = folder / "pyproject.toml";
  return fs::is_regular_file(path) ? Pyproject(path).name() : std::nullopt;
}

}  // namespace stackpin
