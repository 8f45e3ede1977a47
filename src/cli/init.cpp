#include <fmt/core.h>

#include "cli/command.hpp"
#include "formats/requirements_file.hpp"
#include "formats/stack_source.hpp"
#include "formats/starter.hpp"
#include "model/image_reference.hpp"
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
    const Finding cause = report.findings.empty() ? Finding() : report.findings.front();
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

class InitCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.optional_argument(
        "NAME", m_source,
        "A shipped stack (default: jax-cpu), a requirements file or a pyproject.toml");
    options.flag("--host", m_from_host,
                 "Target this host's GPUs and driver; with a GPU, the default is jax-cuda12");
    options.option("-o,--output", "FILE", m_output,
                   "The stack file to write (default: stack.toml)");
    options.flag("--force", m_force, "Replace the stack file, and its lock, if they exist");
  }

  void run(Report& report, const Context& /*context*/) override {
    const fs::path path = m_output;
    const fs::path lock_path = lock_path_of(path);
    if (fs::exists(path) && !m_force) {
      throw Error(Exit::bad_input, m_output + " exists already",
                  "choose another file with -o, or replace it with --force");
    }
    const std::optional<Host> host = m_from_host ? std::optional(find_host()) : std::nullopt;
    if (m_source.empty()) {
      m_source = host && host->target() ? "jax-cuda12" : "jax-cpu";
    }
    const auto shipped = StackSource::shipped(m_source);
    std::string text = shipped ? shipped->text : from_requirements();
    if (host) {
      text = aimed_at(text, *host);
      report.host = host->json;
      report.summary = fmt::format("this host has {}{}\n", host->describe(),
                                   host->target() ? "" : ", so the stack has no [target]");
    }
    make_folders(path.parent_path());
    write_file(path, text);
    report.values["path"] = m_output;
    report.summary += fmt::format("wrote {}\n", m_output);
    // Starting from the shipped pins keeps the versions that are known to work together.
    if (shipped && shipped->shipped_lock && (m_force || !fs::exists(lock_path))) {
      write_file(lock_path, *shipped->shipped_lock);
      report.summary += fmt::format("wrote {}\n", lock_path.string());
    } else if (m_force) {
      fs::remove(lock_path);
    }
    report.summary += fmt::format("next: edit it, then run `stackpin lock {}`\n", m_output);
  }

 private:
  [[nodiscard]] std::string from_requirements() const {
    if (!fs::exists(m_source) && !is_pyproject(m_source)) {
      throw Error(Exit::bad_input,
                  fmt::format("'{}' is neither a shipped stack nor a requirements file", m_source),
                  suggest(m_source, shipped_stack_names()));
    }
    return starter_stack_file(name_after_folder(m_output),
                              read_requirements_file(m_source, fs::path(m_output).parent_path()));
  }

  std::string m_source;
  std::string m_output = "stack.toml";
  bool m_force = false;
  bool m_from_host = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_init_command() {
  return std::make_unique<InitCommand>();
}

}  // namespace stackpin
