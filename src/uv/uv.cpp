#include "uv/uv.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "model/paths.hpp"
#include "python/requirement.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/programs.hpp"
#include "util/temporary.hpp"
#include "uv/messages.hpp"

namespace stackpin {
namespace {

/// uv knows only some glibc versions, so round down to one of them.
std::string uv_platform(const Interpreter& interpreter) {
  std::uint64_t minor = std::min<std::uint64_t>(interpreter.glibc.part(1), 40);
  if (minor < 31) {
    minor = minor < 28 ? 17 : 28;
  }
  return fmt::format("{}-manylinux_2_{}", interpreter.platform.machine, minor);
}

/// uv prefers the versions that it finds in its output file.
std::string preferences_pylock(const PackageVersions& preferences) {
  std::string text = "lock-version = \"1.0\"\ncreated-by = \"stackpin\"\npackages = [\n";
  for (const auto& [name, version] : preferences) {
    text += fmt::format("{{ name = \"{}\", version = \"{}\" }},\n", name, version);
  }
  return text + "]\n";
}

/// Unlike write_file(), this does not wait for the disk.
void write_temporary(const fs::path& path, std::string_view text) {
  File::open_to_append(path).write(text);
}

Download parse_wheel(toml::node_view<const toml::node> wheel) {
  Download download = {.url = wheel["url"].value_or(""),
                       .sha256 = lowercase(wheel["hashes"]["sha256"].value_or(""))};
  if (const auto size = wheel["size"].value<std::int64_t>(); size && *size > 0) {
    download.size = *size;
  }
  const std::string path = Url::parse(download.url).value_or(Url()).path;
  download.file = wheel["name"].value_or(path.substr(path.rfind('/') + 1));
  return download;
}

std::vector<ResolvedPackage> parse_pylock(const std::string& text) {
  std::vector<ResolvedPackage> packages;
  toml::table parsed;
  try {
    parsed = toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(Exit::undetermined,
                fmt::format("uv wrote a pylock.toml that cannot be read: {}", error.description()),
                "check that the temporary folder has room, and that STACKPIN_UV names a real uv");
  }
  const toml::table& pylock = parsed;
  const auto listed = pylock["packages"];
  for (std::size_t i = 0; listed[i]; ++i) {
    ResolvedPackage& package = packages.emplace_back(
        ResolvedPackage{listed[i]["name"].value_or(""), listed[i]["version"].value_or("")});
    for (std::size_t j = 0; listed[i]["wheels"][j]; ++j) {
      package.wheels.push_back(parse_wheel(listed[i]["wheels"][j]));
    }
    if (listed[i]["sdist"]) {
      package.sdist = parse_wheel(listed[i]["sdist"]);
    }
  }
  return packages;
}

/// `folder` takes uv's settings file.
Command uv_command(Strings arguments, const IndexSettings& settings, const fs::path& folder) {
  Command command = {.arguments = std::move(arguments), .environment = settings.uv_environment};
  command.arguments.insert(command.arguments.begin(), find_uv());
  command.arguments.insert(command.arguments.end(),
                           {"--no-python-downloads", "--no-progress", "--color=never"});
  std::ranges::copy(settings.uv_arguments, std::back_inserter(command.arguments));
  // A lock must follow from the stack file, so these may not bend the resolution.
  for (const char* name :
       {"UV_PYTHON", "UV_OVERRIDE", "UV_CONSTRAINT", "UV_BUILD_CONSTRAINT", "UV_EXCLUDE",
        "UV_EXCLUDE_NEWER", "UV_RESOLUTION", "UV_PRERELEASE", "UV_FORK_STRATEGY",
        "UV_TORCH_BACKEND", "UV_NO_CONFIG", "UV_NO_BUILD_ISOLATION"}) {
    command.environment[name] = std::nullopt;
  }
  // Our paths are relative to the current folder, and any Python of this machine will do.
  for (const char* name :
       {"UV_WORKING_DIR", "UV_PROJECT", "UV_MANAGED_PYTHON", "UV_PYTHON_PREFERENCE"}) {
    command.environment[name] = std::nullopt;
  }
  write_temporary(folder / "uv.toml", settings.uv_config);
  command.environment["UV_CONFIG_FILE"] = folder / "uv.toml";
  command.environment["UV_NO_WRAP"] = "1";
  return command;
}

/// To resolve, with wheels alone, the requirements on standard input.
Strings compile_arguments(const Interpreter& interpreter, Strings more) {
  more.insert(more.begin(), {"pip", "compile", "-", "--python-version=" + interpreter.python.str(),
                             "--python-platform=" + uv_platform(interpreter), "--no-universal",
                             "--only-binary=:all:"});
  return more;
}

std::string request_key(const UvRequest& request, const IndexSettings& settings) {
  std::string text = fmt::format("{} {} {} {} {}{}\n{}", request.interpreter.python.str(),
                                 uv_platform(request.interpreter), request.with_dependencies,
                                 request.with_prereleases, request.as_of.value_or(""),
                                 format_versions(request.preferences),
                                 settings.uv_config + format_versions(settings.package_indexes));
  for (const Strings* list : {&request.requirements, &request.constraints, &request.overrides,
                              &request.from_source, &settings.uv_arguments}) {
    text += "\n\n" + join(*list, "\n");
  }
  for (const auto& [name, value] : settings.uv_environment) {
    text += fmt::format("\n{}={}", name, value.value_or(""));
  }
  return text;
}

void pass_list(Command& command, const std::string& option, const Strings& lines,
               const fs::path& folder) {
  if (!lines.empty()) {
    write_temporary(folder / (option + ".txt"), join(lines, "\n") + "\n");
    command.arguments.push_back(fmt::format("--{0}={1}/{0}.txt", option, folder.string()));
  }
}

/// uv ties a package to an index only in a project, so those requirements go into one.
void pass_requirements(Command& command, const Strings& requirements, const IndexSettings& settings,
                       const fs::path& folder) {
  command.feed = feed_text(join(requirements, "\n") + "\n");
  toml::array tied;
  toml::array indexes;
  toml::table sources;
  for (const std::string& text : settings.package_indexes.empty() ? Strings() : requirements) {
    const std::string name = without_address(text).name;
    if (settings.package_indexes.contains(name) && !contains(text, " @ ")) {
      tied.push_back(text);
      if (sources.insert(name, toml::table{{"index", "for-" + name}}).second) {
        indexes.push_back(toml::table{{"name", "for-" + name},
                                      {"url", settings.package_indexes.at(name)},
                                      {"explicit", true}});
      }
    }
  }
  if (tied.empty()) {
    return;
  }
  std::ostringstream text;
  text << toml::table{
      {"project", toml::table{{"name", "the-stack"}, {"version", "0"}, {"dependencies", tied}}},
      {"tool", toml::table{{"uv", toml::table{{"sources", sources},
                                              {"index", indexes},
                                              {"workspace", toml::table()}}}}}};
  write_temporary(folder / "pyproject.toml", text.str());
  command.arguments.insert(std::ranges::find(command.arguments, "-"), folder / "pyproject.toml");
  command.environment["UV_NO_SOURCES"] = std::nullopt;
}

/// An override has no place for an index, so it gets the address of a file that was chosen there.
std::vector<ResolvedPackage> settle_tied_overrides(Strings& overrides, UvRequest alone,
                                                   const IndexSettings& settings) {
  alone.overrides.clear();
  alone.with_dependencies = false;
  std::vector<ResolvedPackage> settled;
  for (std::string& text : overrides) {
    Requirement requirement = without_address(text);
    if (!settings.package_indexes.contains(requirement.name) || contains(text, " @ ")) {
      continue;
    }
    alone.requirements = {text};
    for (const ResolvedPackage& package : resolve_with_uv(alone, settings).packages) {
      const auto best = std::ranges::max_element(package.wheels, {}, [&](const Download& wheel) {
        return rank_wheel(wheel.file, alone.interpreter);
      });
      requirement.specifiers.clear();
      requirement.source =
          Source{.location = best != package.wheels.end() ? best->url
                                                          : package.sdist.value_or(Download()).url};
      text = requirement.str();
      settled.push_back(package);
    }
  }
  return settled;
}

}  // namespace

Requirement without_address(const std::string& requirement) {
  return Requirement::parse(requirement.substr(0, requirement.find(" @ ")));
}

Command uv_build_command(const fs::path& project, const fs::path& output,
                         const PackageVersions& tools, const IndexSettings& settings,
                         const fs::path& folder) {
  Command command = uv_command({"build", "--wheel", "--no-sources", "--out-dir", output, project},
                               settings, folder);
  Strings pins;
  for (const auto& [name, version] : tools) {
    pins.push_back(fmt::format("{}=={}", name, version));
  }
  pass_list(command, "build-constraints", pins, folder);
  // What uv needs to fetch the tools. The rest of the shell is no input of a build.
  command.environment.merge(only_variables(
      {"PATH", "HOME", "TMPDIR", "NETRC", "XDG_*", "UV_*", "SSL_*", "*_proxy", "*_PROXY"}));
  // A version that is taken from git must not be that of a repository around the cache.
  command.environment["GIT_CEILING_DIRECTORIES"] = output.parent_path();
  return command;
}

std::map<std::string, std::string> indexes_serving(const PackageVersions& versions,
                                                   const UvRequest& request,
                                                   const IndexSettings& settings) {
  const TemporaryFolder folder;
  // A pylock.toml from uv does not say.
  Command command = uv_command(
      compile_arguments(request.interpreter,
                        {"--no-deps", "--emit-index-annotation", "--no-annotate", "--no-header"}),
      settings, folder.path());
  Strings pins;
  for (const auto& [name, version] : versions) {
    pins.push_back(fmt::format("{}==={}", name, version));
  }
  pass_requirements(command, pins, settings, folder.path());
  const ProcessResult result = run(command);
  if (!result.ok()) {
    throw explain_uv_failure(result, request.interpreter);
  }
  std::map<std::string, std::string> indexes;
  std::string name;
  for (const std::string& line : split_lines(result.out)) {
    if (const Strings words = split_words(line); words.size() == 3 && words[1] == "from") {
      indexes[name] = words[2];
    } else {
      name = line.substr(0, line.find('='));
    }
  }
  return indexes;
}

Resolution resolve_with_uv(const UvRequest& request, const IndexSettings& settings) {
  if (request.cache) {
    std::shared_ptr<const Resolution>& answer = (*request.cache)[request_key(request, settings)];
    if (!answer) {
      UvRequest afresh = request;
      afresh.cache.reset();
      answer = std::make_shared<Resolution>(resolve_with_uv(afresh, settings));
    }
    return *answer;
  }
  const TemporaryFolder folder;
  const fs::path pylock = folder.path() / "pylock.toml";
  write_temporary(pylock, preferences_pylock(request.preferences));

  Command command =
      uv_command(compile_arguments(request.interpreter,
                                   {"--format=pylock.toml", "--output-file=" + pylock.string(),
                                    request.with_dependencies ? "--deps" : "--no-deps"}),
                 settings, folder.path());
  pass_requirements(command, request.requirements, settings, folder.path());
  for (const std::string& name : request.from_source) {
    command.arguments.push_back("--no-binary=" + name);
  }
  pass_list(command, "constraints", request.constraints, folder.path());
  Strings overrides = request.overrides;
  const std::vector<ResolvedPackage> settled = settle_tied_overrides(overrides, request, settings);
  pass_list(command, "overrides", overrides, folder.path());
  if (request.with_prereleases) {
    command.arguments.emplace_back("--prerelease=allow");
  }
  // uv refuses the two together.
  if (request.refresh && !settings.uv_environment.contains("UV_OFFLINE")) {
    command.arguments.emplace_back("--refresh");
  }
  if (request.as_of) {
    command.arguments.push_back("--exclude-newer=" + *request.as_of);
    for (const std::string& text : request.requirements) {
      const Requirement requirement = without_address(text);
      if (requirement.specifiers.starts_with("==") && !contains(requirement.specifiers, "*")) {
        command.arguments.push_back(
            fmt::format("--exclude-newer-package={}=9000-01-01T00:00:00Z", requirement.name));
      }
    }
  }

  const ProcessResult result = run(command);
  if (!result.ok()) {
    throw explain_uv_failure(result, request.interpreter);
  }
  std::vector<ResolvedPackage> packages = parse_pylock(read_file(pylock));
  for (const ResolvedPackage& package : settled) {
    std::ranges::replace(packages, package.name, package, &ResolvedPackage::name);
  }
  return {packages, request.requirements.empty() ? Strings() : warnings_of_uv(result)};
}

void install_with_uv(const fs::path& environment, const Version& python,
                     const PackageVersions& versions, const fs::path& wheels) {
  const auto uv = [&](Strings arguments, const std::string& input, const std::string& hint) {
    arguments.insert(arguments.begin(), {find_uv(), "--no-config", "--offline", "--color=never",
                                         "--cache-dir", wheels / "cache"});
    const ProcessResult result =
        run({.arguments = arguments,
             .environment = only_variables(
                 {"PATH", "HOME", "XDG_*", "UV_PYTHON_INSTALL_DIR", "PYENV_*", "LD_LIBRARY_PATH"}),
             .feed = feed_text(input)});
    if (!result.ok()) {
      throw Error(Exit::undetermined, "uv could not finish:\n" + last_lines(result.err, 12), hint);
    }
  };
  if (!fs::exists(environment / "pyvenv.cfg")) {
    uv({"venv", "--no-project", "--python", python.str(), fs::absolute(environment)}, "",
       fmt::format("put python{0} on PATH, or run `uv python install {0}`", python.str()));
  }
  std::string pins;
  for (const auto& [name, version] : versions) {
    pins += fmt::format("{}==={}\n", name, version);
  }
  // One version can be several files, so nothing that is there counts.
  uv({"pip", "sync", "-", "--python", fs::absolute(environment), "--no-index", "--find-links",
      wheels, "--reinstall", "--allow-empty-requirements"},
     pins, "if the wheels need a newer glibc than this machine has, set `glibc` and lock again");
}

}  // namespace stackpin
