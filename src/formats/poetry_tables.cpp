#include <fmt/core.h>

#include <set>
#include <utility>

#include "formats/poetry_dependency.hpp"
#include "formats/project_tables.hpp"

namespace stackpin {
namespace {

class PoetryTables {
 public:
  PoetryTables(const TomlReader& file, const MarkerValues& values, Project& project)
      : m_file(file),
        m_poetry(file.root()["tool"]["poetry"]),
        m_values(values),
        m_project(project) {}

  void add() {
    read_indexes();
    std::set<std::string> opted;
    for (const auto& [extra, names] : m_file.entries_in(m_poetry["extras"])) {
      for (const TomlView name :
           m_file.items_in(m_values.extras.contains(normalize_name(extra)) ? names : TomlView())) {
        opted.insert(normalize_name(split(m_file.text_in(name), '[').at(0)));
      }
    }
    const bool is_standard = m_file.root()["project"]["dependencies"].is_array();
    for (const PoetryDependency& dependency :
         read_poetry_dependencies(m_file, m_poetry["dependencies"])) {
      if (is_listed(dependency.requirement.name) ||
          (!is_standard &&
           (!dependency.is_optional || opted.contains(dependency.requirement.name)))) {
        add_dependency(dependency, m_poetry["dependencies"]);
      }
    }
    add_group(m_values.groups.contains("dev") ? m_poetry["dev-dependencies"] : TomlView());
    for (const auto& [name, group] : m_file.entries_in(m_poetry["group"])) {
      add_group(name == "main" || m_values.groups.contains(normalize_name(name))
                    ? group["dependencies"]
                    : TomlView());
    }
  }

 private:
  void read_indexes() {
    Strings late;
    for (const TomlView source : m_file.items_in(m_poetry["source"])) {
      const std::string name = m_file.text_in(source["name"]);
      const auto index = source["url"]
                             ? keepable_index(m_file.text_in(source["url"]), name, m_project)
                             : std::nullopt;
      m_indexes[lowercase(name)] = index.value_or("");
      const std::string priority = m_file.text_in(source["priority"]);
      const bool is_late = priority == "supplemental" || priority == "secondary";
      if (index && priority != "explicit") {
        (is_late ? late : m_project.indexes).push_back(*index);
      }
    }
    std::ranges::copy(late, std::back_inserter(m_project.indexes));
    if (!late.empty() || m_project.indexes.size() > 1) {
      m_project.not_kept.emplace_back(
          "the priorities of Poetry's sources; here, the first of `indexes` that has a fitting "
          "version wins");
    }
  }

  [[nodiscard]] bool is_listed(const std::string& name) const { return m_listed.contains(name); }

  void add_group(TomlView table) {
    for (const PoetryDependency& dependency : read_poetry_dependencies(m_file, table)) {
      add_dependency(dependency, table);
    }
  }

  void add_dependency(const PoetryDependency& dependency, TomlView table) {
    Requirement requirement = dependency.requirement;
    if (contains(requirement.specifiers, "||")) {
      m_project.not_kept.push_back(
          fmt::format("the versions of {}, {}, since a requirement has no alternatives",
                      requirement.name, std::exchange(requirement.specifiers, "")));
    }
    if (dependency.allows_prereleases) {
      m_project.not_kept.push_back(fmt::format(
          "allow-prereleases of {}; here, a bound such as >=1.0a0 allows them", requirement.name));
    }
    const bool applies = m_file.at(*table.node(), [&] {
      requirement = Requirement::parse(requirement.str());
      return reduce_marker(requirement.marker, m_values).has_value();
    });
    // Poetry lets a marker choose by extra, which no requirement of a stack can.
    if (contains(requirement.marker, "extra")) {
      requirement.marker = reduce_marker(requirement.marker, m_values).value_or("");
    } else if (!applies && !requirement.source) {
      m_project.requirements.push_back(requirement.str());
    }
    if (!applies) {
      return;
    }
    if (is_listed(requirement.name) && !requirement.source) {
      if (!requirement.specifiers.empty()) {
        m_project.constraints.push_back(parse_constraint(requirement.str()));
      }
    } else {
      m_project.requirements.push_back(requirement.str());
    }
    const std::string index = lowercase(dependency.index);
    if (m_indexes.contains(index) && !m_indexes[index].empty()) {
      tie_to_index(requirement.name, m_indexes[index], m_project);
    } else if (!index.empty() && index != "pypi" && !m_indexes.contains(index)) {
      m_file.fail(*table.node(),
                  fmt::format("{} comes from '{}', which no [[tool.poetry.source]] names",
                              requirement.name, dependency.index),
                  "add that source, or correct the name");
    }
  }

  const TomlReader& m_file;
  TomlView m_poetry;
  const MarkerValues& m_values;
  Project& m_project;
  /// What the standard tables ask for.
  std::set<std::string> m_listed = names_in_requirements(m_project.requirements);
  std::map<std::string, std::string> m_indexes;
};

}  // namespace

void add_poetry_tables(const TomlReader& file, const MarkerValues& values, Project& project) {
  PoetryTables(file, values, project).add();
}

std::set<std::string> poetry_sets(const TomlReader& file, std::string_view kind) {
  const TomlView poetry = file.root()["tool"]["poetry"];
  std::set<std::string> names;
  for (const auto& [name, node] : file.entries_in(poetry[kind])) {
    names.insert(normalize_name(name));
  }
  if (kind == "group" && poetry["dev-dependencies"]) {
    names.insert("dev");
  }
  names.erase(kind == "group" ? "main" : "");
  return names;
}

}  // namespace stackpin
