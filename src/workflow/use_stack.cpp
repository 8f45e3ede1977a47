#include "workflow/use_stack.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "model/fabric.hpp"
#include "python/wheel_name.hpp"
#include "sources/fetch_sources.hpp"
#include "util/console.hpp"
#include "util/temporary.hpp"
#include "uv/uv.hpp"
#include "workflow/build.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

/// Empty where the command runs on the CPU.
Strings gpu_flags(const std::string& image, const Stack& stack, DeviceChoice device,
                  const Context& context) {
  if (device == DeviceChoice::cpu || (device == DeviceChoice::automatic && !stack.target)) {
    return {};
  }
  Subject subject = Subject::image(image, context.engine);
  if (const auto obstacle = subject.attach(Accelerator::nvidia, false)) {
    throw Error(Exit::undetermined, *obstacle,
                "run it on a host that has one, or on the CPU with --device cpu");
  }
  return subject.engine_flags();
}

void refuse_other_folder(const fs::path& folder, const Version& python) {
  if (!fs::exists(folder / "pyvenv.cfg")) {
    if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder))) {
      throw Error(Exit::bad_input, folder.string() + " exists, and is no virtual environment",
                  "name a new or an empty folder");
    }
  } else if (!fs::exists(folder / "lib" / ("python" + python.str()))) {
    throw Error(Exit::bad_input,
                fmt::format("{} is an environment of another Python than {}", folder.string(),
                            python.str()),
                "remove it, or name another folder");
  }
}

}  // namespace

void run_in_stack(const StackSource& source, const RunRequest& request, Report& report,
                  const Context& context) {
  const Engine engine = Engine::find(context.engine);
  // What the build has to say goes to standard error, since standard output is the command's.
  Report built = {.strict = report.strict};
  build_cells({source}, {.load = true, .platform = native_platform}, built,
              context.with_findings(built.findings));
  const Report& of_image = built.cells.empty() ? built : built.cells[0].report;
  if (of_image.error) {
    throw Error(*of_image.error);
  }
  for (const Finding& finding : built.findings) {
    if (built.fails_on(finding)) {
      report.findings.push_back(finding);
    } else if (finding.severity == Severity::warning) {
      warn(finding.message);
    }
  }
  if (built.status() != Exit::yes) {
    return;
  }
  RunResult result = {std::get<BuildResult>(of_image.result).name};
  Strings flags = gpu_flags(result.image, source.stack, request.device, context);
  result.has_gpus = !flags.empty();
  const int output = request.leaves_stdout ? STDERR_FILENO : STDOUT_FILENO;
  // Data loaders and NCCL need far more shared memory than an engine gives.
  flags.insert(flags.begin(),
               {engine.name(), "run", "--rm", "--interactive", "--init", "--ipc=host",
                "--security-opt=label=disable", "--mount",
                fmt::format("type=bind,\"source={}\",target=/workspace",
                            replace_all(fs::current_path().string(), "\"", "\"\""))});
  if (isatty(STDIN_FILENO) == 1 && isatty(output) == 1) {
    flags.emplace_back("--tty");
  }
  if (!source.stack.image.workdir) {
    flags.emplace_back("--workdir=/workspace");
  }
  for (const std::string& variable : request.variables) {
    flags.push_back("--env=" + variable);
  }
  // An engine takes any other path for the name of a volume.
  for (const std::string& volume : request.volumes) {
    flags.push_back("--volume=" + (fs::current_path() / volume).string());
  }
  if (!request.command.empty()) {
    flags.emplace_back("--entrypoint=");
  }
  flags.push_back(result.image);
  std::ranges::copy(request.command, std::back_inserter(flags));
  result.exit_status = run_attached(flags, output);
  report.result = result;
  if (result.exit_status != 0) {
    // 125 is the engine's own failure.
    throw Error(result.exit_status == 125 ? Exit::undetermined : Exit::no,
                fmt::format("the command ended with status {}", result.exit_status));
  }
}

VenvResult make_venv(const StackSource& source, const fs::path& folder, const Context& context) {
  refuse_other_folder(folder, source.stack.python);
  const LockFile file = current_lock(source, context);
  note_if_unaudited(source, file, context.findings);
  Lock lock = file.for_platform(native_platform);
  if (lock.parent_environment() != nullptr) {
    throw Error(Exit::bad_input,
                source.argument + " extends an image, whose packages no lock holds as wheels",
                "use `stackpin run`");
  }
  Strings others = lock.wanted_system();
  std::ranges::copy(conda_specs(lock), std::back_inserter(others));
  if (!others.empty()) {
    context.findings.push_back(
        {"not-kept", Severity::warning, "",
         "the environment has only wheels, and the image also has " + join(others, ", "),
         fmt::format("`stackpin audit {}` tells whether this machine has what is needed",
                     folder.string())});
  }
  fetch_and_verify_wheels(lock, false, context);
  const PhaseTimer timer(context.timings, "install");
  const TemporaryFolder wheels(context.cache().scratch());
  PackageVersions versions;
  for (const LockedPackage& package : lock.packages) {
    fs::create_symlink(context.cache().wheel(package.sha256), wheels.path() / package.file);
    versions[package.name] = WheelName::parse(package.file).value_or(WheelName()).version;
  }
  install_with_uv(folder, lock.stack.python, versions, wheels.path());
  return {lock.versions(), folder};
}

}  // namespace stackpin
