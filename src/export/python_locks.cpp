#include "export/python_locks.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "formats/json.hpp"
#include "python/indexes.hpp"
#include "uv/addresses.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

/// JSON's strings are TOML's too, but for the DEL that JSON leaves as it is.
std::string quoted(const std::string& text) {
  return replace_all(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace), "\x7f",
                     "\\u007f");
}

std::string path_from(const fs::path& folder, const Lock& lock, const Source& source) {
  const std::string path =
      fs::relative(fs::absolute(lock.stack.folder / source.location), fs::absolute(folder / "."));
  return path.starts_with('.') ? path : "./" + path;
}

bool is_folder(const Lock& lock, const Source& source) {
  return source.kind == Source::Kind::path && fs::is_directory(lock.stack.folder / source.location);
}

/// A requirements file has no quoting, and pip would find an option, comment, marker, extra or
/// variable in such text.
std::string requirement_of(const LockedPackage& package, const Source& source, const Lock& lock,
                           const fs::path& folder) {
  const bool is_path = source.kind == Source::Kind::path;
  const std::string place = is_path ? path_from(folder, lock, source) : pinned_address(source);
  const Strings marks = {"\n", "\t", "\\", "${", ";", "[", " #", is_path ? " -" : " "};
  if (printable(place) != place ||
      std::ranges::any_of(marks, [&](const std::string& mark) { return contains(place, mark); })) {
    throw Error(
        Exit::bad_input,
        fmt::format("a requirements file cannot hold the source of {}, '{}'", package.name, place),
        "use --format pylock, or give its folder a plainer name");
  }
  return is_path ? place : package.name + " @ " + place;
}

bool is_on_index(const LockedPackage& package) {
  return !package.source || package.source->kind == Source::Kind::sdist;
}

/// By package, with no login, and no query, which is a token or a signature that expires.
std::map<std::string, Download> public_addresses(const Lock& lock,
                                                 const std::vector<LockedPackage>& packages) {
  std::map<std::string, Download> files;
  for (Download& file : packages.empty()
                            ? std::vector<Download>()
                            : find_addresses(lock, packages, index_settings_for(lock.stack))) {
    file.url = without_credentials(file.url.substr(0, file.url.find('?')));
    files.emplace(packages.at(files.size()).name, file);
  }
  return files;
}

std::string pylock_source(const Lock& lock, const Source& source, const fs::path& folder) {
  const std::string inner = source.option("subdirectory");
  const std::string rest = (inner.empty() ? "" : ", subdirectory = " + quoted(inner)) + " }\n";
  if (source.kind == Source::Kind::git) {
    return fmt::format("vcs = {{ type = \"git\", url = {}, commit-id = {}{}",
                       quoted(source.address()), quoted(source.pin), rest);
  }
  const std::string place = source.kind == Source::Kind::path
                                ? "path = " + quoted(path_from(folder, lock, source))
                                : "url = " + quoted(source.address());
  return is_folder(lock, source) ? fmt::format("directory = {{ {}{}", place, rest)
                                 : fmt::format("archive = {{ {}, hashes = {{ sha256 = {} }}{}",
                                               place, quoted(source.pin), rest);
}

}  // namespace

std::string pinned_address(const Source& source) {
  const std::string folder = source.option("subdirectory");
  return (source.kind == Source::Kind::git ? fmt::format("git+{}@{}", source.address(), source.pin)
                                           : source.address()) +
         (folder.empty() ? "" : "#subdirectory=" + folder);
}

std::string exact_pin(const LockedPackage& package, bool names_indexes) {
  const WheelFacts facts = package.facts.value_or(WheelFacts());
  const bool may_have_variants = !package.file.ends_with("-none-any.whl") &&
                                 (!package.facts || !facts.gpu.empty() ||
                                  package.name.starts_with("torch") || package.name == "jaxlib");
  const bool is_exact = contains(package.version, "+") || !names_indexes || !may_have_variants;
  return fmt::format("{}{}{}", package.name, is_exact ? "==" : "===", package.version);
}

std::string export_requirements(const Lock& lock, const fs::path& folder,
                                std::vector<Finding>& findings) {
  const auto unhashable = std::ranges::find_if(lock.packages, [&](const LockedPackage& package) {
    return package.source &&
           (package.source->kind == Source::Kind::git || is_folder(lock, *package.source));
  });
  const bool with_hashes = unhashable == lock.packages.end();
  if (!with_hashes) {
    findings.push_back(
        {"no-hashes", Severity::warning, unhashable->name,
         fmt::format("the file has no hashes, since pip takes none beside a source such as {}'s",
                     unhashable->name),
         "pylock.toml keeps them"});
  }
  std::string text = fmt::format("# From the lock of {}, for Python {} on {}.\n", lock.stack.name,
                                 lock.stack.python.str(), lock.stack.platform.name);
  for (const std::string& index : lock.stack.indexes) {
    text += pip_option_for(index) + "\n";
  }
  // An installer would search one package's index for all, so such a file goes by its address.
  std::vector<LockedPackage> tied;
  std::ranges::copy_if(lock.packages, std::back_inserter(tied), [&](const LockedPackage& package) {
    const auto settings = lock.stack.sources.find(package.name);
    return is_on_index(package) && settings != lock.stack.sources.end() &&
           !settings->second.index.empty();
  });
  const std::map<std::string, Download> files = public_addresses(lock, tied);
  Strings unread;
  for (const LockedPackage& package : lock.packages) {
    const Source source = package.source.value_or(Source{.pin = package.sha256});
    const std::size_t start = text.size();
    if (files.contains(package.name)) {
      text +=
          requirement_of(package, {Source::Kind::url, files.at(package.name).url}, lock, folder);
    } else if (source.kind == Source::Kind::sdist) {
      text += exact_pin(package, !lock.stack.indexes.empty());
    } else {
      text += requirement_of(package, source, lock, folder);
    }
    if (!text.substr(start).starts_with(package.name + "==") ||
        contains(text.substr(start), "===")) {
      unread.push_back(package.name);
    }
    text += with_hashes ? fmt::format(" \\\n    --hash=sha256:{}\n", source.pin) : "\n";
  }
  if (!unread.empty()) {
    findings.push_back({"export-incomplete", Severity::note, "",
                        fmt::format("a scanner may pass over {}, which `==` cannot pin exactly",
                                    join_some(unread, 6)),
                        "scan the SBOM, which `--format cyclonedx` writes"});
  }
  return text;
}

std::string export_pylock(const Lock& lock, const fs::path& folder) {
  std::vector<LockedPackage> on_index;
  std::ranges::copy_if(lock.packages, std::back_inserter(on_index), is_on_index);
  const std::map<std::string, Download> files = public_addresses(lock, on_index);

  std::string text = fmt::format(R"(lock-version = "1.0"
created-by = "stackpin"
requires-python = "=={}.*"
environments = ["sys_platform == 'linux' and platform_machine == '{}'"]
{})",
                                 lock.stack.python.str(), lock.stack.platform.machine,
                                 lock.packages.empty() ? "packages = []\n" : "");
  for (const LockedPackage& package : lock.packages) {
    text += fmt::format("\n[[packages]]\nname = {}\n", quoted(package.name));
    const Source source = package.source.value_or(Source());
    // The version of a source tree is for its build to say.
    if (source.kind != Source::Kind::git && !is_folder(lock, source)) {
      text += fmt::format("version = {}\n", quoted(package.version));
    }
    if (!is_on_index(package)) {
      text += pylock_source(lock, source, folder);
      continue;
    }
    const Download& file = files.at(package.name);
    const std::string entry =
        fmt::format("{{ name = {}, url = {}, {}hashes = {{ sha256 = {} }} }}", quoted(file.file),
                    quoted(file.url), file.size ? fmt::format("size = {}, ", *file.size) : "",
                    quoted(file.sha256));
    text +=
        package.source ? fmt::format("sdist = {}\n", entry) : fmt::format("wheels = [{}]\n", entry);
  }
  return text;
}

}  // namespace stackpin
