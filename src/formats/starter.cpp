#include "formats/starter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/conda_files.hpp"
#include "util/error.hpp"

namespace stackpin {
namespace {

std::string toml_string(const std::string& text) {
  return "\"" + replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\"") + "\"";
}

std::string toml_list(const std::string& key, const Strings& items) {
  std::string text = key + " = [\n";
  for (const std::string& item : items) {
    text += "  " + toml_string(item) + ",\n";
  }
  return items.empty() && key != "packages" ? "" : text + "]\n";
}

/// What the project asks for stays a requirement, and each other version becomes a constraint.
void adopt_pins(const std::vector<PinnedPackage>& pins, Project& project) {
  std::multimap<std::string, std::size_t> places;
  for (std::size_t i = 0; i < project.requirements.size(); ++i) {
    places.emplace(Requirement::parse(project.requirements[i]).name, i);
  }
  const std::set<std::string> overridden = names_in_requirements(project.overrides);
  for (const PinnedPackage& pin : pins) {
    const auto [first, last] = places.equal_range(pin.name);
    for (auto place = first; pin.source && place != last; ++place) {
      Requirement requirement = pin.requirement();
      requirement.extras = Requirement::parse(project.requirements[place->second]).extras;
      project.requirements[place->second] = requirement.str();
    }
    // A source or an index holds only for a package that is listed.
    const bool is_added = first == last && (places.empty() || pin.source || !pin.index.empty());
    if (is_added) {
      project.requirements.push_back(pin.requirement().str());
    }
    // An override takes the place of a requirement, but not of a constraint.
    if (!pin.source && (!is_added || overridden.contains(pin.name))) {
      project.constraints.push_back(pin.requirement().str());
    }
  }
}

class CondaAdopter {
 public:
  explicit CondaAdopter(Project& project) : m_project(project) {}

  void adopt(const CondaEnvironment& conda) {
    for (const std::string& text : conda.specs) {
      const CondaSpec spec = CondaSpec::parse(text);
      add(spec.name, python_name_of_conda(spec.name), spec.specifiers(), text, true);
    }
    std::set<std::string> needed;
    for (const PinnedCondaPackage& pin : conda.pins) {
      needed.insert(pin.depends.begin(), pin.depends.end());
    }
    // A lock does not say what was asked for, so that is taken to be what nothing else needs.
    for (const auto& [package, url, python_name, depends] : conda.pins) {
      const std::string known = python_name_of_conda(package.name);
      add(package.name, known.empty() ? python_name : known, "==" + package.version,
          package.name + "=" + package.version,
          !needed.contains(package.name) || known == "torch" || known == "jax");
    }
    note(m_cuda,
         "since each wheel names its own CUDA; [libraries] can pin that, and [target] chooses by "
         "the driver");
    note(m_unknown,
         "which may not be Python packages; add each to `packages`, `conda` or `system`");
    note(m_libraries, "which conda's packages need, and wheels bring or do without");
    if (m_has_converted) {
      m_project.not_kept.emplace_back(
          "conda's builds of Python packages: the stack takes wheels of the same versions, and JAX "
          "needs an extra such as jax[cuda12] for a GPU");
    }
  }

 private:
  void add(const std::string& name, const std::string& python_name, const std::string& specifiers,
           const std::string& text, bool is_asked_for) {
    if (name == "python" || name == "pip" || name == "python_abi") {
      return;
    }
    if (python_name.empty()) {
      Strings& others = is_asked_for ? m_unknown : m_libraries;
      (chooses_cuda(name) ? m_cuda : others).push_back(text);
      return;
    }
    Strings& list = is_asked_for ? m_project.requirements : m_project.constraints;
    try {
      list.push_back(Requirement::parse(python_name + specifiers).str());
    } catch (const Error&) {
      m_project.not_kept.push_back(
          fmt::format("the versions in {}, which no requirement can say", text));
      if (is_asked_for && is_word(python_name, "-")) {
        list.push_back(python_name);
      }
    }
    m_has_converted = true;
  }

  void note(const Strings& specs, const char* reason) {
    if (!specs.empty()) {
      m_project.not_kept.push_back(fmt::format("conda's {}, {}", join(specs, ", "), reason));
    }
  }

  Project& m_project;
  Strings m_cuda;
  Strings m_unknown;
  Strings m_libraries;
  bool m_has_converted = false;
};

}  // namespace

Project without_pins(Project project) {
  if (const auto pins = std::exchange(project.pins, {})) {
    adopt_pins(*pins, project);
  }
  if (const auto conda = std::exchange(project.conda, {})) {
    CondaAdopter(project).adopt(*conda);
  }
  for (Strings* list : {&project.requirements, &project.constraints}) {
    std::set<std::string> seen;
    std::erase_if(*list, [&](const std::string& text) { return !seen.insert(text).second; });
  }
  std::ranges::copy(std::exchange(project.uv_indexes, {}), std::back_inserter(project.indexes));
  return project;
}

std::string starter_stack_file(const std::string& name, const Project& project,
                               const std::string& followed) {
  std::string lists = "requirements = [" + toml_string(followed) + "]\n";
  if (followed.empty()) {
    lists = toml_list("packages", project.requirements) +
            toml_list("constraints", project.constraints) +
            toml_list("override_dependencies", project.overrides) +
            toml_list("indexes", project.indexes);
    for (const auto& [package, index] : project.package_indexes) {
      lists += fmt::format("\n[source.{}]\nindex = {}\n", package, toml_string(index));
    }
  }
  return fmt::format(R"(name = "{}"
python = "{}"
base = "bootstrap:trixie"
bytecode = true
{}
# Without a target, this is a CPU stack.
# [target]
# gpus = ["A100", "H100"]
# driver = "550"
)",
                     name, project.python.str(), lists);
}

}  // namespace stackpin
