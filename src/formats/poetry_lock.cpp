#include <algorithm>
#include <set>

#include "formats/foreign_lock.hpp"
#include "formats/poetry_dependency.hpp"
#include "formats/project_python.hpp"
#include "formats/pyproject.hpp"
#include "formats/source_spelling.hpp"
#include "python/python_version.hpp"
#include "python/wheel_name.hpp"
#include "util/glob.hpp"

namespace stackpin {
namespace {

/// A package in a lock from before Poetry 2, which does not say when it is installed.
struct PoetryEntry {
  PinnedPackage pin;
  std::string python;
  std::vector<PoetryDependency> dependencies;
  /// The optional dependencies, by extra.
  std::map<std::string, std::set<std::string>> extras;
};

/// Follows the dependencies from the project's own, as Poetry does at each install.
class PoetryWalk {
 public:
  PoetryWalk(const std::multimap<std::string, PoetryEntry>& entries, const MarkerValues& values,
             const Project& project)
      : m_entries(entries), m_values(values), m_project(project) {}

  std::vector<PinnedPackage> walk() {
    // A limit that is met late may rule out an earlier choice.
    for (std::size_t known = std::string::npos; known != m_limits.size();) {
      known = m_limits.size();
      m_chosen.clear();
      m_seen.clear();
      for (const std::string& text : m_project.requirements) {
        queue(Requirement::parse(text), m_values);
      }
      while (!m_waiting.empty()) {
        const Requirement next = m_waiting.back();
        m_waiting.pop_back();
        visit(next);
      }
    }
    std::vector<PinnedPackage> pins;
    pins.reserve(m_chosen.size());
    for (const auto& [name, entry] : m_chosen) {
      pins.push_back(entry->pin);
    }
    return pins;
  }

 private:
  void queue(const Requirement& requirement, const MarkerValues& values) {
    if (reduce_marker(requirement.marker, values)) {
      m_limits.emplace(requirement.name, requirement.specifiers);
      if (m_seen.emplace(requirement.name, requirement.extras).second) {
        m_waiting.push_back(requirement);
      }
    }
  }

  [[nodiscard]] bool fits(const PoetryEntry& entry) const {
    const PinnedPackage& pin = entry.pin;
    for (auto limit = m_limits.lower_bound({pin.name, ""});
         limit != m_limits.end() && limit->first == pin.name; ++limit) {
      if (std::ranges::none_of(
              split(replace_all(limit->second, "||", "|"), '|'),
              [&](const std::string& range) { return satisfies_exactly(pin.version, range); })) {
        return false;
      }
    }
    return allows_python(entry.python, m_values.python);
  }

  [[nodiscard]] const PoetryEntry* choose(const std::string& name) const {
    const auto index = m_project.package_indexes.find(name);
    const std::string wanted = index != m_project.package_indexes.end() ? index->second : "";
    const auto rank = [&](const PoetryEntry& entry) {
      return std::pair(fits(entry), wanted.empty() ? entry.pin.index.empty()
                                                   : entry.pin.index.starts_with(wanted));
    };
    const PoetryEntry* best = nullptr;
    for (auto [each, end] = m_entries.equal_range(name); each != end; ++each) {
      const PoetryEntry& entry = each->second;
      if (best == nullptr || rank(entry) > rank(*best) ||
          (rank(entry) == rank(*best) && is_newer(entry.pin.version, best->pin.version))) {
        best = &entry;
      }
    }
    return best;
  }

  void visit(const Requirement& requirement) {
    const PoetryEntry* entry = choose(requirement.name);
    // Old locks leave out setuptools, pip and wheel.
    if (entry == nullptr) {
      return;
    }
    m_chosen[requirement.name] = entry;
    const MarkerValues values = {
        m_values.python, m_values.machine, {requirement.extras.begin(), requirement.extras.end()}};
    for (const PoetryDependency& dependency : entry->dependencies) {
      if (!dependency.is_optional ||
          std::ranges::any_of(requirement.extras, [&](const std::string& extra) {
            return entry->extras.contains(extra) &&
                   entry->extras.at(extra).contains(dependency.requirement.name);
          })) {
        queue(dependency.requirement, values);
      }
    }
  }

  const std::multimap<std::string, PoetryEntry>& m_entries;
  const MarkerValues& m_values;
  const Project& m_project;
  /// Names, each with specifiers.
  std::set<std::pair<std::string, std::string>> m_limits;
  std::set<std::pair<std::string, Strings>> m_seen;
  std::vector<Requirement> m_waiting;
  std::map<std::string, const PoetryEntry*> m_chosen;
};

class PoetryLock : TomlReader {
 public:
  explicit PoetryLock(const ProjectRequest& request)
      : TomlReader(read_user_text(request.path, Author::program), request.path),
        m_request(request) {}

  [[nodiscard]] Project read() const {
    const Version version = release_of(text_in(root()["metadata"]["lock-version"]));
    if (version < Version{1, 1} || version >= Version{3}) {
      throw Error(Exit::bad_input,
                  m_request.path.string() + " has no lock-version from 1.1 to 2.x under [metadata]",
                  "restore it from version control, or make it again with `poetry lock`");
    }
    ForeignLock lock = {from_poetry_range(text_in(root()["metadata"]["python-versions"]))};
    Strings extras;
    for (const auto& [name, node] : entries_in(root()["extras"])) {
      extras.push_back(normalize_name(name));
    }
    version < Version{2, 1} ? read_by_dependencies(extras, lock) : read_by_markers(extras, lock);
    return select_from_lock(lock, m_request);
  }

 private:
  /// Poetry lists only what has packages, and the project may have more.
  [[nodiscard]] Strings sets_of_project() const {
    return read_pyproject_beside_lock(
               {folder() / "pyproject.toml", {}, m_request.python, m_request.platform})
        .unselected;
  }

  void read_by_markers(const Strings& extras, ForeignLock& lock) const {
    std::set<std::string> groups;
    for (const TomlView entry : items_in(root()["package"])) {
      for (const TomlView group : items_in(entry["groups"])) {
        groups.insert(normalize_name(text_in(group)));
      }
    }
    std::ranges::copy(sets_of_project(), std::inserter(groups, groups.end()));
    lock.groups = {"main"};
    select_sets(m_request, extras, {groups.begin(), groups.end()}, lock);
    std::vector<PinnedPackage> pins;
    for (const TomlView entry : items_in(root()["package"])) {
      if (!entry["groups"]) {
        fail(*entry.node(), "this package is in no group",
             "make the lock again with `poetry lock`");
      }
      Strings markers;
      for (const TomlView group : items_in(entry["groups"])) {
        if (lock.groups.contains(normalize_name(text_in(group)))) {
          markers.push_back(text_in(entry["markers"].is_table() ? entry["markers"][text_in(group)]
                                                                : entry["markers"]));
        }
      }
      if (!markers.empty()) {
        pins.emplace_back(read_pin(entry)).marker =
            std::ranges::count(markers, "") > 0 ? "" : join(markers, " or ");
      }
    }
    lock.packages = [pins](const MarkerValues& /*values*/, const Project& /*project*/) {
      return pins;
    };
  }

  void read_by_dependencies(const Strings& extras, ForeignLock& lock) const {
    if (!lists_dependencies(folder())) {
      throw Error(
          Exit::bad_input,
          m_request.path.string() +
              " is from before Poetry 2, so only its pyproject.toml tells what is installed",
          "put that beside it, or make the lock again with a newer Poetry");
    }
    select_sets(m_request, extras, sets_of_project(), lock);
    std::multimap<std::string, PoetryEntry> entries;
    for (const TomlView node : items_in(root()["package"])) {
      PoetryEntry entry = {read_pin(node), from_poetry_range(text_in(node["python-versions"])),
                           read_poetry_dependencies(*this, node["dependencies"])};
      for (const auto& [extra, items] : entries_in(node["extras"])) {
        for (const TomlView item : items_in(items)) {
          const std::string text = text_in(item);
          entry.extras[normalize_name(extra)].insert(
              normalize_name(text.substr(0, text.find_first_of(" [(<>=!~;@"))));
        }
      }
      entries.emplace(entry.pin.name, entry);
    }
    lock.packages = [entries](const MarkerValues& values, const Project& project) {
      return PoetryWalk(entries, values, project).walk();
    };
  }

  [[nodiscard]] std::optional<Source> read_source(TomlView source,
                                                  const std::string& sha256) const {
    const std::string type = source["type"].value_or("legacy");
    const std::string url = source["url"].value_or("");
    if (type == "git") {
      return git_source(url, source["resolved_reference"].value_or(""),
                        source["subdirectory"].value_or(""));
    }
    if (type == "url") {
      return archive_source(url, sha256, source["subdirectory"].value_or(""));
    }
    return lowercase(type) == "legacy" || lowercase(type) == "pypi"
               ? std::nullopt
               : std::optional(local_source(url, folder()));
  }

  [[nodiscard]] PinnedPackage read_pin(TomlView entry) const {
    PinnedPackage pin = {normalize_name(text_in(entry["name"])), text_in(entry["version"])};
    const TomlView listed_apart = root()["metadata"]["files"];
    const TomlView by_name =
        listed_apart[pin.name] ? listed_apart[pin.name] : listed_apart[text_in(entry["name"])];
    std::string sha256;
    for (const TomlView item : items_in(entry["files"] ? entry["files"] : by_name)) {
      sha256 = item["hash"]
                   ? value(*item["hash"].node(),
                           [](std::string_view hash) { return sha256_in(std::string(hash)); })
                   : "";
      const PinnedFile file = {.name = percent_decode(text_in(item["file"])), .sha256 = sha256};
      // Version 1.1 lists the files of all a package's versions together.
      if (const auto wheel = WheelName::parse(file.name)) {
        if (release_of(wheel->version) == release_of(pin.version)) {
          pin.wheels.push_back(file);
        }
      } else if (matches_any({"*.tar.*", "*.zip"}, file.name) &&
                 (!pin.sdist || contains(file.name, "-" + pin.version + "."))) {
        pin.sdist = file;
      }
    }
    pin.source = at(*entry.node(), [&] { return read_source(entry["source"], sha256); });
    pin.index = pin.source ? "" : text_in(entry["source"]["url"]);
    return pin;
  }

  const ProjectRequest& m_request;
};

}  // namespace

Project read_poetry_lock(const ProjectRequest& request) {
  return PoetryLock(request).read();
}

}  // namespace stackpin
