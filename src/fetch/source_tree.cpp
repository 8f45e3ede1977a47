#include "fetch/source_tree.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "archive/local_files.hpp"
#include "archive/unpack.hpp"

#include "python/requirement.hpp"
#include "store/download.hpp"
#include "util/environment.hpp"
#include "util/nesting.hpp"
#include "util/process.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

ProcessResult run_git(const fs::path& folder, Strings arguments) {
  arguments.insert(arguments.begin(), {"git", "-C", folder, "-c", "core.autocrlf=false"});
  // A hook that runs stackpin sets the last three, for the user's own repository.
  return run({.arguments = arguments,
              .environment = {{"GIT_TERMINAL_PROMPT", "0"},
                              {"GIT_DIR", std::nullopt},
                              {"GIT_WORK_TREE", std::nullopt},
                              {"GIT_INDEX_FILE", std::nullopt}}});
}

std::string git(const fs::path& folder, const Strings& arguments) {
  const ProcessResult result = run_git(folder, arguments);
  if (!result.ok()) {
    throw Error(Exit::undetermined,
                "git failed:\n" + last_lines(without_credentials(result.err), 6),
                "check the address, and that `git clone` of it works here with no prompt");
  }
  return std::string(trim(result.out));
}

/// What the repository's .gitignore files leave out of `folder`. The user's own lists do not count,
/// since they differ from one machine to the next.
std::vector<fs::path> ignored_by_git(const fs::path& folder) {
  if (!find_program("git")) {
    return {};
  }
  const ProcessResult result =
      run_git(folder, {"ls-files", "-z", "--others", "--ignored", "--directory",
                       "--exclude-per-directory=.gitignore"});
  std::vector<fs::path> paths;
  for (const std::string& name : split(result.ok() ? result.out : "", '\0')) {
    if (!name.empty()) {
      paths.push_back(folder / name);
    }
  }
  return paths;
}

/// Less what git ignores, and what building it or running stackpin in it leaves there.
std::vector<LocalFile> project_files(const Source& source, const fs::path& root) {
  const fs::path folder = fs::canonical(root / source.location);
  std::vector<fs::path> made = ignored_by_git(folder);
  made.push_back(fs::weakly_canonical(Cache::default_folder()));
  for (const char* name : {"build", "dist", ".venv"}) {
    made.push_back(folder / name);
  }
  std::vector<LocalFile> files = list_project_files(folder, made);
  std::erase_if(files, [](const LocalFile& file) {
    return file.type == TarEntry::Type::folder || contains(file.name, ".egg-info/");
  });
  return files;
}

}  // namespace

std::string pin_of_path(const Source& source, const fs::path& root) {
  const fs::path path = root / source.location;
  if (!fs::exists(path)) {
    throw Error(Exit::bad_input, path.lexically_normal().string() + " does not exist",
                "a stack file's paths start at its own folder");
  }
  if (!fs::is_directory(path)) {
    return sha256_of_file(path);
  }
  Sha256 hash;
  for (const LocalFile& file : project_files(source, root)) {
    hash.update(
        fmt::format("{} {} {}\n", file.name, file.executable,
                    file.type == TarEntry::Type::file ? sha256_of_file(file.path) : file.link));
  }
  return hash.hex();
}

SourceTree::SourceTree(Source source, fs::path root, std::string url, NetworkSettings network,
                       const Cache& cache)
    : m_source(std::move(source)),
      m_root(std::move(root)),
      m_url(m_source.kind == Source::Kind::url ? m_source.address() : std::move(url)),
      m_network(std::move(network)),
      m_cache(cache),
      m_folder(cache.scratch()) {
  if (m_source.kind == Source::Kind::path) {
    m_source.pin = pin_of_path(m_source, m_root);
  } else if (m_source.kind == Source::Kind::url && is_sha256_hex(m_source.option("sha256"))) {
    m_source.pin = m_source.option("sha256");
  }
}

const std::string& SourceTree::pin() {
  if (m_source.pin.empty()) {
    m_source.kind == Source::Kind::git ? check_out() : download_unpinned();
  }
  return m_source.pin;
}

void SourceTree::download_unpinned() {
  constexpr unsigned most_tries = 4;
  for (unsigned tries = 1;; ++tries) {
    PendingFile pending(m_cache.scratch());
    const auto failure =
        http_get(m_url, 0, m_network, [&](std::string_view piece) { pending.file().write(piece); });
    if (!failure) {
      m_source.pin = sha256_of_file(pending.path());
      pending.publish(m_cache.wheel(m_source.pin));
      return;
    }
    if (!failure->transient || tries == most_tries) {
      throw Error(Exit::undetermined, "cannot download it: " + failure->message, failure->hint);
    }
    pause_to_retry(*failure, tries);
  }
}

fs::path SourceTree::file() {
  fs::path cached = m_cache.wheel(pin());
  if (fs::exists(cached)) {
    m_cache.require_intact_wheel(m_source.pin, m_source.location);
  } else if (m_source.kind == Source::Kind::path) {
    // Not a hard link, through which rebuilding the user's file would change ours.
    PendingFile pending(m_cache.scratch());
    const File original = File::open_to_read(m_root / m_source.location);
    original.stream(0, original.size(),
                    [&](std::string_view piece) { pending.file().write(piece); });
    if (sha256_of_file(pending.path()) != m_source.pin) {
      throw Error(Exit::undetermined, "it changed while it was being read",
                  "run the command again");
    }
    pending.publish(cached);
  } else {
    download_all({{m_source.location, m_url, m_source.pin}}, m_cache, m_network);
  }
  return cached;
}

/// With the history and the tags, from which many projects take their version.
void SourceTree::check_out() {
  const fs::path top = m_folder.path() / "source";
  say("cloning " + m_source.address());
  git(m_folder.path(), {"clone", "--quiet", "--no-checkout", "--", m_source.address(), top});
  const std::string wanted = !m_source.pin.empty() ? m_source.pin : m_source.revision();
  const auto find = [&](const std::string& name) {
    return git(top, {"rev-list", "--max-count=1", "--ignore-missing", name + "^{commit}", "--"});
  };
  std::string commit = find(wanted.empty() ? "HEAD" : wanted);
  commit = commit.empty() ? find("origin/" + wanted) : commit;
  if (commit.empty()) {
    // A pull request's commit is on no branch.
    try {
      git(top, {"fetch", "--quiet", "origin", wanted});
    } catch (const Error& error) {
      throw Error(error.status() == Exit::interrupted ? error.status() : Exit::no,
                  fmt::format("the repository has no '{}'", wanted),
                  "name a branch, a tag or a commit that it has");
    }
    commit = find("FETCH_HEAD");
  }
  git(top, {"checkout", "--quiet", "--detach", commit});
  git(top, {"submodule", "--quiet", "update", "--init", "--recursive"});
  m_source.pin = commit;
  m_top = top;
}

void SourceTree::copy_folder() {
  m_top = m_folder.path() / "source";
  make_folders(m_top);
  for (const LocalFile& file : project_files(m_source, m_root)) {
    const fs::path copy = m_top / file.name;
    make_folders(copy.parent_path());
    if (file.type == TarEntry::Type::symlink) {
      fs::create_symlink(file.link, copy);
    } else {
      fs::copy_file(file.path, copy);
      // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): it is a bitmask.
      fs::permissions(copy, static_cast<fs::perms>(file.executable ? 0755 : 0644));
    }
  }
}

fs::path SourceTree::unpack() {
  if (!m_top.empty()) {
    return m_top;
  }
  if (m_source.kind == Source::Kind::git) {
    check_out();
  } else if (m_source.kind == Source::Kind::path && fs::is_directory(m_root / m_source.location)) {
    copy_folder();
  } else {
    const fs::path folder = m_folder.path() / "source";
    unpack_archive(file(), folder);
    // An archive usually holds one folder.
    const std::vector<fs::path> entries(fs::directory_iterator(folder), {});
    m_top = entries.size() == 1 && fs::is_directory(fs::symlink_status(entries[0])) ? entries[0]
                                                                                    : folder;
  }
  return m_top;
}

fs::path SourceTree::project() {
  fs::path folder = unpack() / m_source.option("subdirectory");
  if (!fs::exists(folder / "pyproject.toml") && !fs::exists(folder / "setup.py")) {
    throw Error(Exit::no, "it has neither a pyproject.toml nor a setup.py",
                "if the project is in a folder of it, end the address with #subdirectory=FOLDER");
  }
  return folder;
}

Strings SourceTree::build_requirements() {
  const fs::path path = project() / "pyproject.toml";
  toml::table table;
  try {
    table = toml::parse(fs::exists(path) ? read_shallow_toml(path) : "");
  } catch (const toml::parse_error& error) {
    throw Error(Exit::no,
                fmt::format("its pyproject.toml is not valid TOML: {}", error.description()),
                "mend it, or use another version");
  }
  const auto listed = table["build-system"]["requires"];
  // What PEP 517 says to assume.
  Strings requirements = listed ? Strings() : Strings{"setuptools>=40.8.0"};
  for (std::size_t i = 0; listed[i]; ++i) {
    requirements.push_back(Requirement::parse(listed[i].value_or("")).str());
  }
  return requirements;
}

}  // namespace stackpin
