#include "workflow/init.hpp"

#include <fmt/core.h>

#include "formats/readers.hpp"
#include "formats/stack_source.hpp"
#include "formats/starter.hpp"
#include "model/image_reference.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/spelling.hpp"
#include "util/temporary.hpp"
#include "workflow/doctor.hpp"

namespace stackpin {
namespace {

std::string name_after_folder(const fs::path& stack_file) {
  const std::string folder = fs::absolute(stack_file).lexically_normal().parent_path().filename();
  const std::string name = join(split_words(lowercase(folder), " ._-"), "-");
  return is_repository_component(name) && name.size() <= 128 ? name : "stack";
}

/// A host whose GPUs cannot be listed must not pass for one with none.
Host find_host() {
  const HostReport report = run_probe({.list_only = true});
  const Host& host = report.host;
  if (host.gpus.empty() && (host.driver || host.nvidia_gpus_on_bus > 0)) {
    const std::vector<Finding>& findings = report.verdict.findings;
    const Finding cause = findings.empty() ? Finding() : findings.front();
    throw Error(Exit::no, "this host's GPUs cannot be listed: " + cause.message, cause.hint);
  }
  return host;
}

/// One of our own stack files, with the host's platform and target in place of any that it had.
std::string aimed_at(const std::string& stack_file, const Host& host) {
  std::string text;
  bool in_target = false;
  for (const std::string& line : split_lines(stack_file)) {
    if (line.starts_with('[') || line.starts_with("# Without a target")) {
      in_target = line == "[target]" || line.starts_with('#');
    }
    text += in_target ? "" : line + "\n";
    if (line.starts_with("base =") && host.machine == linux_arm64.machine) {
      text += fmt::format("platform = \"{}\"\n", linux_arm64.name);
    }
  }
  text = fmt::format("{}\n", trim(text));
  if (const std::optional<Target> target = host.target()) {
    Strings names;
    for (const Gpu& gpu : target->gpus) {
      // A stack file takes only the capabilities that we know.
      names.push_back(Gpu::parse(gpu.name).name);
    }
    text += fmt::format("\n[target]\ngpus = [\"{}\"]\n", join(names, "\", \""));
    text += target->driver ? fmt::format("driver = \"{}\"\n", *target->driver) : "";
  }
  return text;
}

/// A folder or a pyproject.toml stands for the lock that is there.
std::string file_to_adopt(const std::string& source) {
  std::string file = find_project_file(source).value_or(lock_of_pyproject(source).value_or(source));
  if (!fs::exists(split_project_argument(file).path) && !is_project_file(file)) {
    throw Error(Exit::bad_input,
                fmt::format("'{}' is neither a shipped stack nor a requirements file", source),
                suggest(source, shipped_stack_names()));
  }
  // pixi's packages are conda's, and the project's own dependencies are kept better without them.
  if (format_of(source).kind == ProjectFormat::Kind::pyproject &&
      format_of(file).kind == ProjectFormat::Kind::conda_lock) {
    warn(fmt::format("left out the versions in {0}; `stackpin init {0}` takes those", file));
    return source;
  }
  if (file != source) {
    say("found " + file);
  }
  return file;
}

void list_what_is_not_kept(const Project& project, const std::string& file,
                           std::vector<Finding>& findings) {
  for (const std::string& sentence : project.not_kept) {
    findings.push_back({"not-kept", Severity::warning, "", "the stack does not keep " + sentence});
  }
  for (const std::string& sentence : project.unread) {
    findings.push_back({"not-kept", Severity::warning, "", fmt::format("{}: {}", file, sentence),
                        "check the stack file, and list it as NAME @ SOURCE if it is a source"});
  }
  const std::string path = split_project_argument(file).path;
  if (!project.unselected.empty()) {
    findings.push_back(
        {"not-selected", Severity::note, "",
         fmt::format("{} also has {}", path, join(project.unselected, ", ")),
         fmt::format("to take one, name it in brackets: '{}[{}]'", path, project.unselected[0])});
  }
  if (!project.name.empty()) {
    findings.push_back(
        {"not-selected", Severity::note, "",
         fmt::format("{} itself is not installed, only what it needs", project.name),
         fmt::format("list it as {} @ ./FOLDER, or bring its files with [[copy]]", project.name)});
  }
}

std::string from_project(const InitRequest& request, const Platform& platform,
                         std::vector<Finding>& findings) {
  const std::string file = file_to_adopt(request.source);
  const fs::path folder = fs::path(request.output).parent_path();
  Project project = read_project(file, request.python, platform, folder);
  if (request.follows && project.conda) {
    throw Error(Exit::bad_input, file + " has conda's builds, and a stack installs wheels",
                "leave out --follow");
  }
  if (project.pins && !request.follows) {
    say(fmt::format("keeping the versions that {} has for Python {} on {}", file,
                    project.python.str(), platform.name));
  }
  project = without_pins(std::move(project));
  list_what_is_not_kept(project, file, findings);
  const auto whole = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
  return starter_stack_file(
      name_after_folder(request.output), project,
      request.follows ? whole(file).lexically_relative(whole(request.output).parent_path()).string()
                      : "");
}

}  // namespace

void init_stack(const InitRequest& request, InitResult& result, std::vector<Finding>& findings) {
  const fs::path path = request.output;
  const fs::path lock_path = lock_path_of(path);
  if (fs::exists(path) && !request.force) {
    throw Error(Exit::bad_input, request.output + " exists already",
                "choose another file with -o, or replace it with --force");
  }
  const std::optional<Host> host = request.from_host ? std::optional(find_host()) : std::nullopt;
  std::string source = request.source;
  if (source.empty()) {
    source = host && host->target() ? "jax-cuda12" : "jax-cpu";
  }
  const auto shipped = StackSource::shipped(source);
  if (shipped && (request.python || request.follows)) {
    throw Error(
        Exit::bad_input,
        fmt::format("--python and --follow are for a project, and {} is a shipped stack", source),
        "name the project's file or folder");
  }
  const Platform platform =
      host && host->machine == linux_arm64.machine ? linux_arm64 : linux_amd64;
  std::string text = shipped ? shipped->text : from_project(request, platform, findings);
  if (host) {
    text = aimed_at(text, *host);
    result.host = host;
  }
  make_folders(path.parent_path());
  write_file(path, text);
  result.stack_file = request.output;

  // Starting from the shipped pins keeps the versions that are known to work together.
  if (shipped && shipped->shipped_lock && (request.force || !fs::exists(lock_path))) {
    write_file(lock_path, *shipped->shipped_lock);
    result.lock_file = lock_path;
  } else if (request.force) {
    fs::remove(lock_path);
  }
}

}  // namespace stackpin
