#include "workflow/init.hpp"

#include <fmt/core.h>

#include "formats/stack_source.hpp"
#include "formats/starter.hpp"
#include "model/image_reference.hpp"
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

std::string from_requirements(const std::string& source, const std::string& output) {
  if (!fs::exists(source) && !is_pyproject(source)) {
    throw Error(Exit::bad_input,
                fmt::format("'{}' is neither a shipped stack nor a requirements file", source),
                suggest(source, shipped_stack_names()));
  }
  return starter_stack_file(name_after_folder(output),
                            read_requirements_file(source, fs::path(output).parent_path()));
}

}  // namespace

void init_stack(const InitRequest& request, InitResult& result) {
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
  std::string text = shipped ? shipped->text : from_requirements(source, request.output);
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
