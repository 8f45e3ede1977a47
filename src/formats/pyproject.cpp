#include "formats/pyproject.hpp"

#include <fmt/core.h>

#include <set>

#include "util/console.hpp"
#include "util/nesting.hpp"
#include "util/spelling.hpp"
#include "util/toml_reader.hpp"

namespace stackpin {
namespace {

/// Each marker on the way to an extra makes it another, so a few lines can name millions.
constexpr std::size_t most_inclusions = 10'000;

class Pyproject : TomlReader {
 public:
  explicit Pyproject(const fs::path& path)
      : TomlReader(read_user_text(path), path, no_keys()), m_path(path) {
    // An extra wins over a group of its name.
    for (const toml::table* table : {root()["dependency-groups"].as_table(),
                                     root()["project"]["optional-dependencies"].as_table()}) {
      const toml::table none;
      for (const auto& [name, node] : table != nullptr ? *table : none) {
        m_sets[normalize_name(name.str())] = &node;
      }
    }
  }

  [[nodiscard]] std::optional<std::string> name() const {
    const auto text = root()["project"]["name"].value<std::string>();
    return text ? std::optional(normalize_name(*text)) : std::nullopt;
  }

  Project read(const Strings& wanted) {
    refuse_what_it_does_not_say(wanted);
    warn_of_indexes();
    if (const toml::node* node = root()["project"]["dependencies"].node()) {
      add_list(*node, "");
    }
    for (const std::string& set : wanted) {
      add_set(set, "");
    }
    return {m_requirements, root()["project"]["requires-python"].value_or("")};
  }

 private:
  static const KnownKeys& no_keys() {
    static const KnownKeys keys;
    return keys;
  }

  void refuse_what_it_does_not_say(const Strings& wanted) const {
    const char* hint = "list them in a requirements file, or add the project itself: NAME @ .";
    if (const toml::node* dynamic = root()["project"]["dynamic"].node();
        dynamic != nullptr && std::ranges::count(words(*dynamic), "dependencies") > 0) {
      fail(*dynamic, "its dependencies are dynamic, so only a build can tell them", hint);
    }
    if (!root().contains("project") && (wanted.empty() || root()["tool"]["poetry"])) {
      throw Error(Exit::bad_input, m_path.string() + " has no [project] with its dependencies",
                  hint);
    }
  }

  /// Those of the current folder's project are read with uv's other settings.
  void warn_of_indexes() const {
    const auto uv = root()["tool"]["uv"];
    if ((uv["index"] || uv["index-url"] || uv["extra-index-url"] || uv["find-links"]) &&
        !fs::equivalent(fs::absolute(m_path).parent_path(), ".")) {
      warn(m_path.string() +
           ": left out the indexes of [tool.uv], which count only within that folder; name them "
           "under `indexes`");
    }
  }

  void add_set(const std::string& name, const std::string& marker) {
    const auto set = m_sets.find(normalize_name(name));
    if (set == m_sets.end()) {
      Strings names;
      for (const auto& [known, node] : m_sets) {
        names.push_back(known);
      }
      throw Error(Exit::bad_input,
                  fmt::format("{} has no extra or group '{}'", m_path.string(), name),
                  names.empty() ? "leave it out" : suggest(name, names));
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
        add_set(text_of(*item.as_table()->get("include-group")), marker);
        continue;
      }
      Requirement requirement = value(item, Requirement::parse);
      if (!marker.empty()) {
        requirement.marker = requirement.marker.empty()
                                 ? marker
                                 : fmt::format("({}) and ({})", marker, requirement.marker);
      }
      if (requirement.name != name()) {
        refuse_other_source(requirement.name);
        m_requirements.push_back(requirement);
        continue;
      }
      // An extra may be made of the project's other extras.
      for (const std::string& extra : requirement.extras) {
        add_set(extra, requirement.marker);
      }
    }
  }

  /// Taking it from the index would install another package than the project means.
  void refuse_other_source(const std::string& package) const {
    const toml::table none;
    const toml::table* sources = root()["tool"]["uv"]["sources"].as_table();
    for (const auto& [key, node] : sources != nullptr ? *sources : none) {
      if (normalize_name(key.str()) == package) {
        fail(node, fmt::format("{} comes from [tool.uv.sources], which is not read", package),
             "use the requirements that `uv export` writes, and name any index under `indexes`");
      }
    }
  }

  fs::path m_path;
  std::map<std::string, const toml::node*> m_sets;
  std::set<std::string> m_open;
  /// Each set, with its marker.
  std::set<std::pair<std::string, std::string>> m_added;
  std::vector<Requirement> m_requirements;
};

}  // namespace

Project read_pyproject(const fs::path& path, const Strings& wanted) {
  return Pyproject(path).read(wanted);
}

std::optional<std::string> project_name(const fs::path& folder) {
  const fs::path path = folder / "pyproject.toml";
  return fs::exists(path) ? Pyproject(path).name() : std::nullopt;
}

}  // namespace stackpin
