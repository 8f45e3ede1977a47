#include "sources/container_build.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "archive/local_files.hpp"
#include "formats/lock_format.hpp"
#include "image/assembly.hpp"
#include "layers/environment.hpp"
#include "model/fabric.hpp"
#include "model/inheritance.hpp"
#include "native/native_pins.hpp"
#include "python/requirement.hpp"
#include "python/wheel_name.hpp"
#include "registry/output.hpp"
#include "sources/build_tools.hpp"
#include "util/console.hpp"
#include "util/embedded.hpp"
#include "util/limits.hpp"
#include "util/parallel.hpp"
#include "uv/index_files.hpp"

namespace stackpin {
namespace {

// A backend tells what more it needs only once it is installed itself.
constexpr int most_rounds = 3;

Stack builder_stack(const Lock& lock, const BuildPlan& plan, const Strings& requirements,
                    bool has_history) {
  const Stack& own = lock.stack;
  Stack stack = {.name = "builder",
                 .python = own.python,
                 .base = own.base,
                 .platform = own.platform,
                 .glibc = own.glibc,
                 .packages = requirements,
                 .sources = own.sources,
                 .system = own.system,
                 .conda = conda_specs(lock),
                 .indexes = own.indexes,
                 .folder = own.folder};

  // Any other base must bring its own, or take them from `conda`.
  if (lock.system.contains("apt")) {
    if (!lock.conda_versions().contains("gcc")) {
      stack.system.emplace_back("build-essential");
    }
    if (ImagePython::of(lock).program.starts_with("/usr/bin/")) {
      stack.system.push_back(fmt::format("python{}-dev", own.python.str()));
    }
    if (has_history) {
      stack.system.emplace_back("git");
    }
  }
  add_sorted(stack.system, plan.system);
  std::ranges::copy(plan.conda, std::back_inserter(stack.conda));
  return stack;
}

/// A wheel for each of the builder's tools. No audit is needed, since none runs on a GPU.
std::vector<LockedPackage> resolve_tools(const Lock& builder, const PackageVersions& versions,
                                         const Context& context) {
  const PhaseTimer timer(context.timings, "resolve");
  const IndexSettings settings = index_settings_for(builder.stack);
  const Interpreter interpreter = Interpreter::of(builder);
  UvRequest request = {.interpreter = interpreter, .with_dependencies = false};
  for (const auto& [name, version] : versions) {
    request.requirements.push_back(fmt::format("{}==={}", name, version));
  }
  const Resolution resolution = resolve_with_uv(request, settings);
  std::vector<Download> wheels;
  std::ranges::transform(
      resolution.packages, std::back_inserter(wheels),
      [&](const ResolvedPackage& tool) { return choose_wheel(tool, nullptr, interpreter); });
  fill_in_sizes(wheels, settings.network, context);
  std::vector<LockedPackage> tools;
  std::ranges::transform(resolution.packages, wheels, std::back_inserter(tools), pin_wheel);
  std::ranges::sort(tools, {}, &LockedPackage::name);
  return tools;
}

/// The lock's native dependencies, with the build's tools for its packages. The builder's own
/// Debian packages are those of the last one made, so that one layer serves every build.
Lock builder_lock(const BuildJob& job, const Stack& stack, const Context& context) {
  const Lock& lock = job.lock;
  const Cache& cache = context.cache();
  const std::string inputs =
      fmt::format("builder 1\n{} {} {} {}", lock.base ? lock.base->id : stack.base,
                  stack.platform.name, stack.python.str(), join(stack.system, " "));
  Lock before = lock;
  if (const auto record =
          cache.read_record(inputs + format_versions(versions_of(lock.bare_system())))) {
    const Lock earlier = parse_lock_file(*record, "the cache's lock of a builder");
    before.base = earlier.base;
    before.system = earlier.system;
    before.added_system = {};
    before.stack.system = stack.system;
  }
  before.stack.target.reset();
  if (!job.plan.conda.empty() && !job.earlier.conda.empty()) {
    before.conda.clear();
    for (const auto& [name, pin] : job.earlier.conda) {
      before.conda.push_back({name, pin.substr(0, pin.find('=')), pin.substr(pin.find('=') + 1)});
    }
  }
  for (const std::string& text : stack.packages) {
    if (Requirement::parse(text).source) {
      throw not_on_an_index(text);
    }
  }
  Lock builder = pin_native_dependencies(stack, before, before, {}, context);
  builder.packages = resolve_tools(
      builder, choose_build_tools(lock, stack.packages, job.earlier.built_with), context);
  cache.write_record(inputs + format_versions(versions_of(lock.bare_system())),
                     format_lock_file(builder));
  return builder;
}

void send_folder(const fs::path& folder, const File& pipe) {
  TarWriter tar([&](std::string_view piece) { pipe.write(piece); });
  for (const LocalFile& file : list_all_files(folder)) {
    const bool is_file = file.type == TarEntry::Type::file;
    tar.begin({file.name, file.type, is_file && !file.executable ? 0644U : 0755U,
               is_file ? fs::file_size(file.path) : 0, file.link});
    if (is_file) {
      const File content = File::open_to_read(file.path);
      content.stream(0, content.size(), [&](std::string_view piece) { tar.write(piece); });
    }
  }
  tar.finish();
}

/// The number of jobs is this machine's, and is no input of the wheel.
Strings container_flags(const BuildPlan& plan) {
  // nvcc takes several gigabytes for one file of templates.
  constexpr std::uint64_t memory_of_job = 5 * limit::gibibyte;
  const auto memory = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const std::string jobs =
      std::to_string(std::clamp<std::uint64_t>(memory / memory_of_job, 1, available_processors()));
  auto variables = plan.environment;
  variables.insert(
      {{"MAX_JOBS", jobs}, {"CMAKE_BUILD_PARALLEL_LEVEL", jobs}, {"PYTHONUNBUFFERED", "1"}});
  Strings flags = {"--user=0", "--workdir=/"};
  for (const auto& [name, value] : variables) {
    flags.push_back(fmt::format("--env={}={}", name, value));
  }
  return flags;
}

BuiltWheel describe_build(const fs::path& wheel, const Lock& builder, const BuildJob& job) {
  BuiltWheel built = {wheel, builder.versions()};
  for (const CondaPackage& package :
       job.plan.conda.empty() ? std::vector<CondaPackage>() : builder.conda) {
    built.conda[package.name] = package.version + "=" + package.build;
  }
  const DebianPackages of_base = job.lock.bare_system();
  std::ranges::copy_if(versions_of(builder.system), std::inserter(built.system, built.system.end()),
                       [&](const auto& pin) { return !of_base.contains(pin.first); });
  return built;
}

/// A compiler's first complaint is the cause, and a build system prints pages after it.
std::string cause_in_log(const std::string& log) {
  Strings errors;
  std::ranges::copy_if(split_lines(log), std::back_inserter(errors), [](const std::string& line) {
    return contains(line, ": error:") || contains(line, "fatal error:") ||
           line.starts_with("nvcc fatal");
  });
  Strings lines = split_lines(last_lines(log, errors.empty() ? 25 : 3));
  errors.resize(std::min<std::size_t>(errors.size(), 5));
  lines.insert(lines.begin(), errors.begin(), errors.end());
  for (std::string& line : lines) {
    line = fmt::format("{:.300}", line);
  }
  return join(lines, "\n");
}

}  // namespace

BuiltWheel build_in_container(const BuildJob& job, const Engine& engine, const Context& context) {
  // What there is to say of the builder is not about the user's stack.
  std::vector<Finding> of_builder;
  Context inner = context.with_findings(of_builder);
  inner.engine = engine.name();
  const fs::path top = job.tree.unpack();
  const fs::path& output = job.output;
  Strings requirements = job.plan.requirements;
  requirements.emplace_back("build");
  std::unique_ptr<TemporaryImage> image;
  for (int round = 0; round < most_rounds; ++round) {
    const Lock builder = builder_lock(
        job, builder_stack(job.lock, job.plan, requirements, fs::exists(top / ".git")), inner);
    // The last one goes only now, so that the engine still had the layers that they share.
    image = std::make_unique<TemporaryImage>(
        engine, assemble_image(builder, builder.packages, {}, inner).image, context.cache());
    PendingFile body(output);
    std::string first_line;
    const ByteSink take = [&](std::string_view piece) {
      const std::size_t length =
          first_line.ends_with('\n') ? 0 : std::min(piece.find('\n'), piece.size() - 1) + 1;
      first_line += piece.substr(0, length);
      body.file().write(piece.substr(length));
    };
    const ProcessResult result =
        engine.run_in(image->name(), container_flags(job.plan),
                      {.arguments = {paths::python, "-I", "-c",
                                     std::string(embedded_file("src/sources/build_wheel.py")),
                                     job.tree.project().lexically_relative(top),
                                     job.plan.has_conda_toolkit ? paths::conda : ""},
                       .feed = [&](const File& pipe) { send_folder(top, pipe); },
                       .on_output = take,
                       .on_error = job.log.sink()});
    const std::string answer(trim(first_line));
    if (result.ok() && WheelName::parse(answer)) {
      body.publish(output / answer);
      return describe_build(output / answer, builder, job);
    }
    if (!result.ok() || answer != "needs") {
      // The engine's own failures are 125 to 127.
      const bool did_start = result.status < 125 && !contains(result.err, "exec format error");
      throw Error(
          did_start ? Exit::no : Exit::undetermined,
          "its build failed:\n" + cause_in_log(result.err),
          did_start ? "the build has no network; [source.NAME] gives it `env`, `conda` and `system`"
                    : "the engine must be able to run the base; another processor's needs "
                      "qemu-user-static");
    }
    for (const std::string& line : split_lines(read_file(body.path()))) {
      requirements.push_back(Requirement::parse(line).str());
    }
  }
  throw Error(Exit::no, "its build keeps asking for more than " + join_some(requirements, 8),
              "give a wheel of it: NAME @ ./path.whl");
}

}  // namespace stackpin
