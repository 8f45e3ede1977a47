#include <algorithm>

#include "formats/foreign_lock.hpp"
#include "formats/source_spelling.hpp"
#include "python/wheel_name.hpp"
#include "util/toml_reader.hpp"

namespace stackpin {
namespace {

class Pylock : TomlReader {
 public:
  Pylock(std::string_view text, const ProjectRequest& request)
      : TomlReader(text, request.path), m_request(request) {}

  [[nodiscard]] ForeignLock read() const {
    if (const toml::node& version = required("lock-version", "\"1.0\"");
        !text_of(version).starts_with("1.")) {
      fail(version, "this stackpin reads version 1 of pylock.toml", "upgrade stackpin");
    }
    static_cast<void>(required("packages", "[]"));
    ForeignLock lock = {text_in(root()["requires-python"])};
    for (const TomlView marker : items_in(root()["environments"])) {
      lock.environments.push_back(text_in(marker));
    }
    std::ranges::copy(names_in("default-groups"), std::inserter(lock.groups, lock.groups.end()));
    select_sets(m_request, names_in("extras"), names_in("dependency-groups"), lock);
    std::vector<PinnedPackage> packages;
    for (const TomlView entry : items_in(root()["packages"])) {
      packages.push_back(read_package(entry));
    }
    lock.packages = [packages](const MarkerValues& /*values*/, const Project& /*project*/) {
      return packages;
    };
    return lock;
  }

 private:
  [[nodiscard]] Strings names_in(const char* key) const {
    return root().contains(key) ? list(*root().get(key), normalize_name) : Strings();
  }

  [[nodiscard]] std::string sha256_of(TomlView file) const {
    const TomlView hash = file["hashes"]["sha256"];
    return hash ? value(*hash.node(),
                        [](std::string_view digits) {
                          return sha256_in("sha256:" + std::string(digits));
                        })
                : "";
  }

  [[nodiscard]] PinnedFile read_entry_file(TomlView entry) const {
    const std::string url = text_in(entry["url"]);
    const std::string path = text_in(entry["path"]);
    if (url.empty() && path.empty()) {
      fail(*entry.node(), "this file has neither a url nor a path", "make the lock again");
    }
    return {
        entry["name"] ? text_in(entry["name"]) : file_name_of(url.empty() ? path : url),
        url.empty() ? "file://" + fs::absolute(folder() / path).lexically_normal().string() : url,
        sha256_of(entry), entry["size"].value<std::uint64_t>()};
  }

  [[nodiscard]] std::optional<Source> read_source(TomlView entry) const {
    if (const TomlView vcs = entry["vcs"]) {
      if (vcs["type"] != "git" || !vcs["commit-id"]) {
        throw Error(Exit::bad_input, "only a commit of a git repository is read",
                    "depend on an archive of it");
      }
      return git_source(vcs["url"].value_or(""), vcs["commit-id"].value_or(""),
                        vcs["subdirectory"].value_or(""));
    }
    const TomlView place = entry["directory"] ? entry["directory"] : entry["archive"];
    if (place["path"]) {
      const fs::path path = place["path"].value_or("");
      return local_source(
          path.empty() ? "." : path / entry["directory"]["subdirectory"].value_or(""), folder());
    }
    return place ? std::optional(archive_source(place["url"].value_or(""),
                                                place["hashes"]["sha256"].value_or(""),
                                                place["subdirectory"].value_or("")))
                 : std::nullopt;
  }

  [[nodiscard]] PinnedPackage read_package(TomlView entry) const {
    PinnedPackage pin = {text_in(entry["name"]), text_in(entry["version"]),
                         text_in(entry["marker"]), text_in(entry["index"])};
    pin.source = at(*entry.node(), [&] { return read_source(entry); });
    for (const TomlView wheel : items_in(entry["wheels"])) {
      pin.wheels.push_back(read_entry_file(wheel));
    }
    if (entry["sdist"]) {
      pin.sdist = read_entry_file(entry["sdist"]);
    }
    if (pin.name.empty() || (!pin.source && !pin.sdist && pin.wheels.empty())) {
      fail(*entry.node(), "this package has no name, or no file",
           "restore the lock from version control, or make it again");
    }
    // The standard lets it go unsaid.
    if (const auto wheel = pin.wheels.empty() ? std::nullopt : WheelName::parse(pin.wheels[0].name);
        wheel && pin.version.empty()) {
      pin.version = wheel->version;
    }
    return pin;
  }

  const ProjectRequest& m_request;
};

}  // namespace

ForeignLock parse_pylock_text(std::string_view text, const ProjectRequest& request) {
  return Pylock(text, request).read();
}

Project read_pylock(const ProjectRequest& request) {
  Project project = select_from_lock(
      parse_pylock_text(read_user_text(request.path, Author::program), request), request);
  // It may have been exported with any extras, so the project beside it is not what it holds.
  project.requirements.clear();
  project.constraints.clear();
  project.unread.clear();
  return project;
}

}  // namespace stackpin
