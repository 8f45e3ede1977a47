#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "formats/foreign_lock.hpp"
#include "formats/pyproject.hpp"
#include "model/inheritance.hpp"
#include "util/process.hpp"
#include "util/programs.hpp"
#include "util/temporary.hpp"
#include "util/toml_reader.hpp"

namespace stackpin {
namespace {

/// uv itself says what its lock holds. This reads only what is needed to ask it.
class UvLock : TomlReader {
 public:
  UvLock(std::string text, ProjectRequest request)
      : TomlReader(text, request.path), m_text(std::move(text)), m_request(std::move(request)) {}

  Project read() {
    if (const toml::node& version = required("version", "1"); text_of(version) != "1") {
      fail(version, "this stackpin reads version 1 of uv.lock", "upgrade stackpin");
    }
    choose_member();
    const Strings groups =
        keys_in({m_member["dev-dependencies"], m_member["metadata"]["requires-dev"],
                 root()["manifest"]["dependency-groups"]});
    Strings extras = keys_in({m_member["optional-dependencies"]});
    if (const TomlView provided = m_member["metadata"]["provides-extras"]) {
      add_sorted(extras, list(*provided.node(), normalize_name));
    }
    ForeignLock lock = {text_in(root()["requires-python"]), texts_in(root()["supported-markers"])};
    const fs::path project =
        (m_request.folder() / folder_of(m_member) / "pyproject.toml").lexically_normal();
    lock.groups = default_groups(project, groups);
    std::erase_if(lock.groups, [&](const std::string& group) { return is_displaced(group); });
    select_sets(m_request, extras, groups, lock);
    lock.made_from.path = project;
    for (const std::string& member : texts_in(root()["manifest"]["members"])) {
      if (m_member && m_member["name"] != member && !m_member["dependencies"]) {
        lock.unselected.push_back(member);
      }
    }
    lock.overrides = overrides();
    lock.tied = tied_packages();
    const Strings uninstalled = virtual_packages();
    std::ranges::transform(uninstalled, std::back_inserter(lock.overrides), exclusion_of);
    lock.packages = parse_pylock_text(export_pylock_of(lock), {m_request.path}).packages;
    Project result = select_from_lock(lock, m_request);
    lock.made_from.python = result.python;
    note_new_extras_and_indexes(lock.made_from, result);
    // The pins have the sources, with paths from the lock's folder.
    for (std::string& text : result.requirements) {
      Requirement requirement = Requirement::parse(text);
      requirement.source.reset();
      text = requirement.str();
    }
    if (!uninstalled.empty()) {
      ask_for_every_pin(uninstalled, result);
    }
    result.name = text_in(m_member["name"]);
    return result;
  }

 private:
  [[nodiscard]] std::string folder_of(TomlView package) const {
    return text_in(package["source"]["editable"]) + text_in(package["source"]["virtual"]);
  }

  [[nodiscard]] Strings texts_in(TomlView node) const {
    return node ? words(*node.node()) : Strings();
  }

  [[nodiscard]] Strings keys_in(const std::vector<TomlView>& tables) const {
    Strings keys;
    for (const TomlView table : tables) {
      for (const auto& [key, node] : entries_in(table)) {
        add_sorted(keys, {key});
      }
    }
    return keys;
  }

  /// The one that is named in the brackets, or else the root. A workspace may have none.
  void choose_member() {
    const Strings members = texts_in(root()["manifest"]["members"]);
    const auto named = std::ranges::find_if(m_request.wanted, [&](const std::string& name) {
      return std::ranges::count(members, normalize_name(name)) > 0 &&
             std::ranges::none_of(items_in(root()["package"]), [&](TomlView package) {
               return folder_of(package) == "." &&
                      package["optional-dependencies"][normalize_name(name)];
             });
    });
    for (const TomlView package : items_in(root()["package"])) {
      if (named != m_request.wanted.end() ? package["name"] == normalize_name(*named)
                                          : folder_of(package) == ".") {
        m_member = package;
      }
    }
    if (named != m_request.wanted.end()) {
      m_request.wanted.erase(named);
    }
    if (!m_member && members.empty() && !root()["manifest"]["dependency-groups"]) {
      throw Error(Exit::bad_input,
                  m_request.path.string() + " is the lock of no project or workspace",
                  "for a script's lock, give what `uv export --script FILE -o pylock.toml` writes");
    }
  }

  /// Other projects that are no package, of which uv installs only the dependencies.
  [[nodiscard]] Strings virtual_packages() const {
    Strings names;
    for (const TomlView package : items_in(root()["package"])) {
      if (package["source"]["virtual"] && package.node() != m_member.node()) {
        names.push_back(required_name(package));
      }
    }
    return names;
  }

  [[nodiscard]] std::string required_name(TomlView package) const {
    return at(*package.node(), [&] { return Requirement::parse(text_in(package["name"])).name; });
  }

  /// No wheel leads to what those projects need.
  static void ask_for_every_pin(const Strings& uninstalled, Project& project) {
    std::set<std::string> asked_for;
    std::erase_if(project.requirements, [&](const std::string& text) {
      return std::ranges::count(uninstalled,
                                *asked_for.insert(Requirement::parse(text).name).first) > 0;
    });
    for (const PinnedPackage& pin : project.pins.value_or(std::vector<PinnedPackage>())) {
      if (!asked_for.contains(pin.name)) {
        project.requirements.push_back(pin.name);
      }
    }
  }

  [[nodiscard]] std::vector<TomlView> requirements_of(TomlView package) const {
    std::vector<TomlView> all = items_in(package["metadata"]["requires-dist"]);
    for (const auto& [group, list] : entries_in(package["metadata"]["requires-dev"])) {
      std::ranges::copy(items_in(list), std::back_inserter(all));
    }
    return all;
  }

  [[nodiscard]] TiedPackages tied_packages() const {
    std::vector<TomlView> all = items_in(root()["manifest"]["overrides"]);
    for (const TomlView package : items_in(root()["package"])) {
      std::ranges::copy(requirements_of(package), std::back_inserter(all));
    }
    TiedPackages tied;
    for (const TomlView entry : all) {
      if (entry["index"]) {
        tied.emplace(text_in(entry["name"]), text_in(entry["index"]));
      }
    }
    return tied;
  }

  /// Whether a default group conflicts with something that was asked for.
  [[nodiscard]] bool is_displaced(const std::string& group) const {
    const auto is_it = [&](TomlView item) { return item["group"] == group; };
    const auto is_wanted = [&](TomlView item) {
      return !is_it(item) &&
             std::ranges::count(m_request.wanted, text_in(item["group"]) + text_in(item["extra"]),
                                normalize_name) > 0;
    };
    return std::ranges::any_of(items_in(root()["conflicts"]), [&](TomlView set) {
      return std::ranges::any_of(items_in(set), is_it) &&
             std::ranges::any_of(items_in(set), is_wanted);
    });
  }

  /// The lock records what its project asked for, and the versions alone do not show these.
  void note_new_extras_and_indexes(const ProjectRequest& request, Project& project) const {
    std::map<std::string, Strings> extras;
    std::map<std::string, Strings> indexes;
    for (const TomlView entry : requirements_of(m_member)) {
      add_sorted(extras[text_in(entry["name"])], texts_in(entry["extras"]));
      indexes[text_in(entry["name"])].push_back(text_in(entry["index"]));
    }
    for (const std::string& text : project.requirements) {
      const Requirement wanted = Requirement::parse(text);
      if (extras.contains(wanted.name) &&
          std::ranges::any_of(wanted.extras, [&](const std::string& extra) {
            return std::ranges::count(extras[wanted.name], extra) == 0;
          })) {
        project.unread.push_back(
            fmt::format("pyproject.toml asks for {}, and the lock lacks that extra", text));
      }
    }
    for (const auto& [name, index] : indexes_of_project(request)) {
      if (indexes.contains(name) && !project.package_indexes.contains(name) &&
          std::ranges::count(indexes[name], "") == std::ssize(indexes[name])) {
        project.unread.push_back(
            fmt::format("pyproject.toml takes {} from {}, and the lock does not", name, index));
      }
    }
  }

  static std::map<std::string, std::string> indexes_of_project(const ProjectRequest& request) {
    try {
      return read_pyproject(request).package_indexes;
    } catch (const Error&) {
      return {};  // A lock can be read without its project, or the rest of its workspace.
    }
  }

  /// As `uv sync --no-dev` has them.
  static std::set<std::string> default_groups(const fs::path& project, const Strings& all) {
    const TomlReader file(fs::is_regular_file(project) ? read_user_text(project) : "", project);
    const TomlView setting = file.root()["tool"]["uv"]["default-groups"];
    const Strings listed =
        setting.is_array() ? file.list(*setting.node(), normalize_name) : Strings();
    std::set<std::string> groups;
    std::ranges::copy_if(all, std::inserter(groups, groups.end()), [&](const std::string& name) {
      return name != "dev" && (setting == "all" || std::ranges::count(listed, name) > 0);
    });
    return groups;
  }

  [[nodiscard]] Strings overrides() const {
    Strings lines;
    for (const TomlView entry : items_in(root()["manifest"]["overrides"])) {
      // One that names a source has no versions, and its pin has the source.
      if (entry["name"]) {
        const Requirement whole = {text_in(entry["name"]), texts_in(entry["extras"]),
                                   text_in(entry["specifier"]), text_in(entry["marker"])};
        lines.push_back(at(*entry.node(), [&] { return Requirement::parse(whole.str()).str(); }));
      }
    }
    return lines;
  }

  /// uv opens the wheels of a local folder, to hash them.
  [[nodiscard]] std::string with_absolute_folders() const {
    std::set<std::string> folders;
    for (const TomlView package : items_in(root()["package"])) {
      folders.insert(text_in(package["source"]["registry"]));
    }
    std::string text = m_text;
    for (const std::string& folder : folders) {
      if (!folder.empty() && !contains(folder, "://")) {
        const toml::value<std::string> whole(
            fs::absolute(m_request.folder() / folder).lexically_normal().string());
        text = replace_all(text, fmt::format("registry = \"{}\"", folder),
                           (std::ostringstream() << "registry = " << whole).str());
      }
    }
    return text;
  }

  /// uv wants a project beside the lock. One of our own lets a lock be read by itself, as from git.
  [[nodiscard]] std::string export_pylock_of(const ForeignLock& lock) const {
    const TemporaryFolder folder;
    File::open_to_append(folder.path() / "uv.lock").write(with_absolute_folders());
    std::string groups = "[dependency-groups]\n";
    for (const std::string& group : m_member ? std::set<std::string>() : lock.groups) {
      groups += fmt::format("'{}' = []\n", group);
    }
    File::open_to_append(folder.path() / "pyproject.toml")
        .write((m_member ? fmt::format("project = {{ name = '{}', version = '0' }}\n",
                                       normalize_name(text_in(m_member["name"])))
                         : "") +
               groups + "[tool.uv.workspace]\n");
    Command command = {
        .arguments = {find_uv(), "export", "--frozen", "--offline", "--no-config", "--no-cache",
                      "--no-python-downloads", "--color=never", "--format=pylock.toml",
                      "--no-default-groups", "--directory", folder.path(),
                      m_member ? "--no-emit-project" : "--all-packages"},
        .environment = only_variables({"PATH", "TMPDIR"})};
    for (const std::string& extra : lock.extras) {
      command.arguments.push_back("--extra=" + extra);
    }
    for (const std::string& group : lock.groups) {
      command.arguments.push_back("--group=" + group);
    }
    const ProcessResult result = run(command);
    if (!result.ok()) {
      throw Error(
          Exit::bad_input,
          fmt::format("uv cannot read {}:\n{}", m_request.path.string(),
                      last_lines(without_credentials(result.err), 8)),
          "ask for fewer extras or groups if they conflict, or make the lock again with `uv lock`");
    }
    return result.out;
  }

  std::string m_text;
  ProjectRequest m_request;
  TomlView m_member;
};

}  // namespace

Project read_uv_lock(const ProjectRequest& request) {
  return UvLock(read_user_text(request.path, Author::program), request).read();
}

}  // namespace stackpin
