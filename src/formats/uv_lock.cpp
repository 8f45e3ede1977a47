#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/foreign_lock.hpp"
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
    select_sets(m_request, extras, groups, lock);
    lock.made_from.path = project;
    lock.overrides = overrides();
    lock.packages = parse_pylock_text(export_pylock_of(lock), {m_request.path}).packages;
    Project result = select_from_lock(lock, m_request);
    // The pins have the sources, with paths from the lock's folder.
    for (std::string& text : result.requirements) {
      Requirement requirement = Requirement::parse(text);
      requirement.source.reset();
      text = requirement.str();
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
      return std::ranges::count(members, normalize_name(name)) > 0;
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
      if (entry["name"] && !entry["git"] && !entry["url"] && !entry["path"]) {
        const Requirement whole = {text_in(entry["name"]), texts_in(entry["extras"]),
                                   text_in(entry["specifier"]), text_in(entry["marker"])};
        lines.push_back(at(*entry.node(), [&] { return Requirement::parse(whole.str()).str(); }));
      }
    }
    return lines;
  }

  /// uv wants a project beside the lock. One of our own lets a lock be read by itself, as from git.
  [[nodiscard]] std::string export_pylock_of(const ForeignLock& lock) const {
    const TemporaryFolder folder;
    File::open_to_append(folder.path() / "uv.lock").write(m_text);
    File::open_to_append(folder.path() / "pyproject.toml")
        .write((m_member ? fmt::format("project = {{ name = '{}', version = '0' }}\n",
                                       normalize_name(text_in(m_member["name"])))
                         : "") +
               "[tool.uv.workspace]\n");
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
      throw Error(Exit::bad_input,
                  fmt::format("uv cannot read {}:\n{}", m_request.path.string(),
                              last_lines(without_credentials(result.err), 8)),
                  "mend that, or make the lock again with `uv lock`");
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
