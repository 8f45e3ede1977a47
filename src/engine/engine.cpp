#include "engine/engine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/names.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/programs.hpp"
#include "util/sha256.hpp"
#include "util/spelling.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

constexpr std::chrono::seconds time_to_answer(60);
constexpr const char* layers_format = "{{range .RootFS.Layers}}{{.}} {{end}}";
constexpr const char* digests_format = "{{range .RepoDigests}}{{.}} {{end}}";

/// For a question that should take no time.
ProcessResult ask(const std::string& engine, Strings arguments) {
  arguments.insert(arguments.begin(), engine);
  return run({.arguments = std::move(arguments), .time_limit = time_to_answer});
}

ProcessResult inspect(const std::string& engine, const std::string& image, const char* format) {
  return ask(engine, {"image", "inspect", "--format", format, "--", image});
}

/// Whether it is Docker with containerd's image store.
bool uses_containerd(const std::string& engine) {
  return engine == "docker" &&
         contains(ask(engine, {"info", "--format", "{{.DriverStatus}}"}).out, "containerd");
}

/// Red Hat's systems have a `docker` that runs Podman, whose flags for devices and users differ.
bool is_podmans_version(const std::string& text) {
  return contains(text.substr(0, text.find('\n')), "Podman Engine") && find_program("podman");
}

/// What to do about engines, none of which can be used.
std::string remedies(const Strings& names, const std::string& obstacles) {
  Strings steps;
  for (const std::string& name : names) {
    if (!find_program(name)) {
      steps.push_back(fmt::format("install {}: {}", name, install_command(name)));
    } else if (name == "docker" && contains(obstacles, "\ndocker: permission denied")) {
      steps.emplace_back("join Docker's group, and log in again: sudo usermod -aG docker $USER");
    } else {
      steps.push_back(fmt::format("start or mend {0}, until `{0} version` answers", name));
    }
  }
  return join(steps, "\nor ") + "\n`build -o` and `test --env` need no engine";
}

/// Ending the client does not always end the container.
Command removal_of(const std::string& engine, const std::string& container) {
  return {.arguments = {engine, "rm", "--force", container},
          .time_limit = time_to_answer,
          .is_cleanup = true};
}

}  // namespace

Strings Engine::candidates(const std::string& wanted) {
  const Strings known = engine_names();
  const std::string chosen = wanted.empty() ? get_env("STACKPIN_ENGINE").value_or("") : wanted;
  if (!chosen.empty() && std::ranges::find(known, chosen) == known.end()) {
    throw Error(Exit::bad_input, fmt::format("unknown engine '{}'", chosen),
                suggest(chosen, known));
  }
  return chosen.empty() ? known : Strings{chosen};
}

Engine Engine::find(const std::string& wanted) {
  std::string obstacles;
  for (const std::string& name : candidates(wanted)) {
    if (!find_program(name)) {
      obstacles += fmt::format("\n{}: not installed", name);
      continue;
    }
    // Unlike `info`, this fails in every version of Docker when the daemon is down.
    const ProcessResult result = ask(name, {"version"});
    if (result.ok()) {
      return Engine(is_podmans_version(result.out) ? "podman" : name);
    }
    obstacles += fmt::format("\n{}: {}", name,
                             result.timed_out ? "it does not answer" : last_lines(result.err, 1));
  }
  throw Error(Exit::undetermined, "no container engine can be used" + obstacles,
              remedies(candidates(wanted), obstacles));
}

std::vector<Engine> Engine::installed(const std::string& wanted) {
  std::vector<Engine> engines;
  for (const std::string& name : candidates(wanted)) {
    if (find_program(name)) {
      engines.push_back(Engine(name));
    }
  }
  return engines;
}

void Engine::load(const std::function<void(const File&)>& write_archive) const {
  const ProcessResult result =
      run({.arguments = {m_name, "load", "--quiet"}, .feed = write_archive});
  // With containerd's store, Docker succeeds even when the disk fills as it unpacks.
  if (!result.ok() || contains(result.out, "Error unpacking image")) {
    throw Error(Exit::undetermined,
                fmt::format("{} could not load the image:\n{}", m_name,
                            last_lines(result.out + "\n" + result.err, 8)),
                "check that the engine has room for it; the layers are cached for the next try");
  }
}

std::string Engine::require_image(const std::string& image) const {
  const ProcessResult result = inspect(m_name, image, "{{.Id}}");
  if (result.ok()) {
    // Podman leaves out the name of the hash.
    return "sha256:" + hex_of(trim(result.out));
  }
  const std::string said = lowercase(result.err);
  if (contains(said, "no such") || contains(said, "not known") || contains(said, "reference")) {
    throw Error(
        Exit::bad_input, fmt::format("{} has no image named '{}'", m_name, image),
        fmt::format("make one with `stackpin build STACK --load`, or `{} pull` it", m_name));
  }
  throw Error(Exit::undetermined,
              fmt::format("{} cannot look for {}: {}", m_name, image, last_lines(result.err, 3)),
              "check that the engine is healthy");
}

bool Engine::has_image(const std::string& image) const {
  return inspect(m_name, image, "{{.Id}}").ok();
}

Engine::Origin Engine::origin_of(const std::string& image) const {
  const ProcessResult digests = inspect(m_name, image, digests_format);
  if (!digests.ok()) {
    return Origin::absent;
  }
  // Podman gives what it builds a digest too, in a registry named localhost.
  const std::string repository = image.substr(0, image.find(':'));
  if (std::ranges::none_of(split_words(digests.out), [&](const std::string& name) {
        return !name.starts_with("localhost/") && contains(name, repository + "@");
      })) {
    return Origin::built;
  }
  return uses_containerd(m_name) ? Origin::untold : Origin::pulled;
}

void Engine::pull(const std::string& image, bool may_use_plain_http) const {
  Strings arguments = {m_name, "pull", "--quiet", "--", image};
  if (m_name == "podman" && may_use_plain_http) {
    arguments.insert(arguments.begin() + 2, "--tls-verify=false");
  }
  if (const ProcessResult result = run({arguments}); !result.ok()) {
    throw Error(Exit::undetermined,
                fmt::format("{} could not pull {}: {}", m_name, image, last_lines(result.err, 3)),
                fmt::format("check `{} login`, and that the engine has room for it", m_name));
  }
}

Strings Engine::digests_of(const std::string& image) const {
  return split_words(inspect(m_name, image, digests_format).out);
}

Strings Engine::host() const {
  Strings words =
      split_words(ask(m_name, {"info", "--format",
                               m_name == "podman" ? "{{.Host.Hostname}} {{.Host.Kernel}}"
                                                  : "{{.Name}} {{.KernelVersion}}"})
                      .out);
  words.resize(2);
  return words;
}

Strings Engine::layers_of(const std::string& image) const {
  return split_words(inspect(m_name, image, layers_format).out);
}

std::string Engine::label_of(const std::string& image, const std::string& name) const {
  const std::string format = "{{range $name, $value := .Config.Labels}}{{if eq $name \"" + name +
                             "\"}}{{$value}}{{end}}{{end}}";
  return std::string(trim(inspect(m_name, image, format.c_str()).out));
}

std::vector<Strings> Engine::layer_chains() const {
  // More would take longer to list than most layers take to send. The newest come first.
  constexpr std::size_t most_images = 200;
  // With containerd's store, a load that lacks a layer can succeed and leave a broken image.
  if (uses_containerd(m_name)) {
    return {};
  }
  Strings images = split_words(ask(m_name, {"image", "ls", "--quiet", "--no-trunc"}).out);
  if (images.empty()) {
    return {};
  }
  images.resize(std::min(images.size(), most_images));
  images.insert(images.begin(), {"image", "inspect", "--format", layers_format});
  std::vector<Strings> chains;
  for (const std::string& line : split_lines(ask(m_name, images).out)) {
    chains.push_back(split_words(line));
  }
  return chains;
}

void Engine::remove_image(const std::string& image) const {
  run({.arguments = {m_name, "rmi", "--", image},
       .time_limit = std::chrono::minutes(5),
       .is_cleanup = true});
}

Strings Engine::flags_for_apt() {
  Strings flags = {"--user=0", "--workdir=/", "--network=default"};
  for (const char* proxy : {"http_proxy", "https_proxy", "no_proxy"}) {
    if (get_env(proxy)) {
      flags.insert(flags.end(), {"--env", proxy});
    }
  }
  return flags;
}

ProcessResult Engine::run_and_commit(const std::string& image, const Strings& command,
                                     const std::function<void(const File&)>& feed,
                                     const std::string& result) const {
  const std::string container = "stackpin-" + unique_suffix();
  Strings arguments = {m_name, "run", "--interactive", "--name", container};
  std::ranges::copy(flags_for_apt(), std::back_inserter(arguments));
  arguments.insert(arguments.end(), {"--entrypoint", command.at(0), image});
  arguments.insert(arguments.end(), command.begin() + 1, command.end());
  try {
    ProcessResult outcome = run({.arguments = arguments, .feed = feed});
    if (outcome.ok()) {
      outcome = run({.arguments = {m_name, "commit", container, result}});
    }
    run(removal_of(m_name, container));
    return outcome;
  } catch (const Error&) {
    run(removal_of(m_name, container));
    throw;
  }
}

void Engine::save(const std::string& image, const ByteSink& sink) const {
  // Given a name with no tag, Docker would save every tag of it.
  const ProcessResult result =
      run({.arguments = {m_name, "save", "--", require_image(image)}, .on_output = sink});
  if (!result.ok()) {
    throw Error(Exit::undetermined,
                fmt::format("{} could not save {}: {}", m_name, image, last_lines(result.err, 3)),
                "check that the engine has room for a copy of it");
  }
}

ProcessResult Engine::run_in(const std::string& image, const Strings& flags,
                             Command command) const {
  const std::string container = "stackpin-" + unique_suffix();
  // The default 64 MB of shared memory is too little for NCCL and data loaders.
  Strings arguments = {m_name,          "run",    "--rm",   "--interactive",
                       "--shm-size=1g", "--name", container};
  if (std::ranges::none_of(
          flags, [](const std::string& flag) { return flag.starts_with("--network="); })) {
    arguments.emplace_back("--network=none");
  }
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  arguments.insert(arguments.end(), {"--entrypoint", command.arguments.at(0), image});
  arguments.insert(arguments.end(), command.arguments.begin() + 1, command.arguments.end());
  command.arguments = std::move(arguments);

  const Command remove = removal_of(m_name, container);
  try {
    ProcessResult result = run(command);
    if (!result.ok()) {
      run(remove);
    }
    return result;
  } catch (const Error&) {
    run(remove);
    throw;
  }
}

}  // namespace stackpin
