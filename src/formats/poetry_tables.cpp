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

  void add(const std::set<std::string>& selected) {
    read_indexes();
    std::set<std::string> opted;
    for (const auto& [extra, names] : m_file.entries_in(m_poetry["extras"])) {
      for (const TomlView name :
           m_file.items_in(selected.contains(normalize_name(extra)) ? names : TomlView())) {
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
    add_group(selected.contains("dev") ? m_poetry["dev-dependencies"] : TomlView());
    for (const auto& [name, group] : m_file.entries_in(m_poetry["group"])) {
      add_group(selected.contains(normalize_name(name)) ? group["dependencies"] : TomlView());
    }
  }

 private:
  void read_indexes() {
    for (const TomlView source : m_file.items_in(m_poetry["source"])) {
      const std::string name = m_file.text_in(source["name"]);
      const auto index = source["url"]
                             ? keepable_index(m_file.text_in(source["url"]), name, m_project)
                             : std::nullopt;
      m_indexes[lowercase(name)] = index.value_or("");
      if (index && m_file.text_in(source["priority"]) != "explicit") {
        m_project.indexes.push_back(*index);
      }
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

  static std::set<std::string> names_of(const Strings& requirements) {
    std::set<std::string> names;
    for (const std::string& text : requirements) {
      names.insert(Requirement::parse(text).name);
    }
    return names;
  }

  const TomlReader& m_file;
  TomlView m_poetry;
  const MarkerValues& m_values;
  Project& m_project;
  /// What the standard tables ask for.
  std::set<std::string> m_listed = names_of(m_project.requirements);
  std::map<std::string, std::string> m_indexes;
};

}  // namespace

void add_poetry_tables(const TomlReader& file, const std::set<std::string>& selected,
                       const MarkerValues& values, Project& project) {
  PoetryTables(file, values, project).add(selected);
}

std::set<std::string> poetry_sets(const TomlReader& file) {
  const TomlView poetry = file.root()["tool"]["poetry"];
  std::set<std::string> names;
  for (const char* key : {"extras", "group"}) {
    for (const auto& [name, node] : file.entries_in(poetry[key])) {
      names.insert(normalize_name(name));
    }
  }
  if (poetry["dev-dependencies"]) {
    names.insert("dev");
  }
  return names;
}

}  // namespace stackpin
