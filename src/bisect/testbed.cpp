#include "bisect/testbed.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "registry/output.hpp"
#include "smoke/contents.hpp"
#include "util/environment.hpp"
#include "util/programs.hpp"
#include "util/temporary.hpp"
#include "uv/uv.hpp"
#include "workflow/build_image.hpp"

namespace stackpin {
namespace {

/// With no settings of the user's, and no network.
ProcessResult run_uv(Strings arguments) {
  arguments.insert(arguments.begin(), find_uv());
  arguments.insert(arguments.end(), {"--no-config", "--offline", "--no-python-downloads",
                                     "--no-progress", "--color=never"});
  Command command = {.arguments = arguments};
  for (const char* name : {"UV_CONFIG_FILE", "UV_NO_CACHE", "UV_OVERRIDE", "UV_CONSTRAINT",
                           "UV_EXCLUDE", "UV_REQUIRE_HASHES", "UV_VENV_SEED", "UV_SYSTEM_PYTHON"}) {
    command.environment[name] = std::nullopt;
  }
  return run(command);
}

class EnvironmentTestbed : public Testbed {
 public:
  EnvironmentTestbed(std::string python, const Cache& cache)
      : m_python(std::move(python)), m_cache(cache), m_folder(cache.scratch()) {}

  /// uv unpacks each wheel once, and from then on only links its files.
  void install(const Lock& lock) override {
    fs::remove_all(environment());
    uv({"venv", "--no-project", "--python", m_python, environment()});
    Strings arguments = {"pip", "install", "--no-deps", "--no-index", "--python", environment()};
    for (const LockedPackage& package : lock.packages) {
      const fs::path link = m_folder.path() / package.sha256 / package.file;
      if (fs::create_directory(link.parent_path())) {
        fs::create_symlink(m_cache.wheel(package.sha256), link);
      }
      arguments.push_back(link);
    }
    if (!lock.packages.empty()) {
      uv(arguments);
    }
  }

  [[nodiscard]] Subject subject() const override {
    Subject inside = Subject::environment(environment());
    // Otherwise every check would compile the framework again.
    inside.set_variables({{"PYTHONDONTWRITEBYTECODE", ""}});
    return inside;
  }

  ProcessResult run_python(Command command, bool /*wants_gpu*/) override {
    Subject inside = Subject::environment(environment());
    inside.set_variables({{"VIRTUAL_ENV", environment()}});
    return inside.run_python(command);
  }

 private:
  [[nodiscard]] fs::path environment() const { return m_folder.path() / "env"; }

  void uv(Strings arguments) const {
    arguments.push_back("--cache-dir=" + (m_folder.path() / "uv").string());
    if (const ProcessResult result = run_uv(arguments); !result.ok()) {
      throw Error(Exit::undetermined,
                  "uv could not make the environment:\n" + last_lines(result.err, 8),
                  "check the disk; if the wheels do not fit this machine, use --in image");
    }
  }

  std::string m_python;
  const Cache& m_cache;
  TemporaryFolder m_folder;
};

class ImageTestbed : public Testbed {
 public:
  ImageTestbed(Engine engine, Context context)
      : m_engine(std::move(engine)), m_context(std::move(context)) {
    m_context.engine = m_engine.name();
  }

  void install(const Lock& lock) override {
    std::vector<Finding> findings;
    const Image image = build_image(lock, {}, m_context.with_findings(findings)).image;
    std::ranges::copy_if(
        findings, std::back_inserter(m_context.findings), [&](const Finding& finding) {
          return std::ranges::find(m_context.findings, finding) == m_context.findings.end();
        });
    // The last image goes only now, so that the engine still had the layers that they share.
    m_image = std::make_unique<TemporaryImage>(m_engine, image, m_context.cache());
    m_accelerator = choose_accelerator({.packages = lock.versions()});
  }

  [[nodiscard]] Subject subject() const override {
    return Subject::image(m_image->name(), m_engine.name());
  }

  ProcessResult run_python(Command command, bool wants_gpu) override {
    const std::string folder = fs::current_path();
    Strings flags = wants_gpu ? device_flags() : Strings();
    flags.insert(flags.end(), {own_user_flag(), "--env=HOME=/tmp", "--network=host",
                               fmt::format("--volume={0}:{0}", folder), "--workdir=" + folder});
    command.arguments.insert(command.arguments.begin(), "python3");
    return m_engine.run_in(m_image->name(), flags, command);
  }

 private:
  /// What the command writes must belong to the user, who is root in an engine of the user's own.
  [[nodiscard]] std::string own_user_flag() const {
    const Command options = {.arguments = {"docker", "info", "--format", "{{.SecurityOptions}}"},
                             .time_limit = std::chrono::minutes(1)};
    const bool is_the_users =
        m_engine.name() == "podman" || contains(run(options).out, "name=rootless");
    return is_the_users ? "--user=0" : fmt::format("--user={}:{}", getuid(), getgid());
  }

  [[nodiscard]] Strings device_flags() const {
    for (const Strings& flags : device_flag_choices(m_engine.name(), m_accelerator)) {
      if (m_engine
              .run_in(
                  m_image->name(), flags,
                  {.arguments = {"python3", "-c", "pass"}, .time_limit = std::chrono::minutes(2)})
              .ok()) {
        return flags;
      }
    }
    throw Error(
        Exit::undetermined,
        fmt::format("{} can give a container no {}", m_engine.name(), title_of(m_accelerator)),
        "bisect on a host that has one, or with --device cpu");
  }

  Engine m_engine;
  Context m_context;
  std::unique_ptr<TemporaryImage> m_image;
  Accelerator m_accelerator = Accelerator::nvidia;
};

}  // namespace

std::optional<std::string> find_local_python(const Lock& lock) {
  if (lock.stack.platform != native_platform) {
    return std::nullopt;
  }
  const ProcessResult result = run_uv({"python", "find", "--no-project", "--no-cache",
                                       "cpython@" + lock.stack.python.minor_series().str()});
  return result.ok() ? std::optional(std::string(trim(result.out))) : std::nullopt;
}

std::unique_ptr<Testbed> make_environment_testbed(const std::string& python, const Cache& cache) {
  return std::make_unique<EnvironmentTestbed>(python, cache);
}

std::unique_ptr<Testbed> make_image_testbed(const Context& context) {
  try {
    return std::make_unique<ImageTestbed>(Engine::find(context.engine), context);
  } catch (const Error& error) {
    if (error.status() != Exit::undetermined) {
      throw;
    }
    throw error.with_hint("start Docker or Podman, or try the wheels alone with --in env");
  }
}

}  // namespace stackpin
