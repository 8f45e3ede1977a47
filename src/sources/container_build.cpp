#include "sources/container_build.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "archive/local_files.hpp"
#include "formats/lock_format.hpp"
#include "image/assembly.hpp"
#include "layers/environment.hpp"
#include "model/fabric.hpp"
#include "native/native_pins.hpp"
#include "python/requirement.hpp"
#include "python/wheel_name.hpp"
#include "registry/output.hpp"
#include "sources/build_tools.hpp"
#include "util/console.hpp"
#include "util/embedded.hpp"
#include "uv/index_files.hpp"
#include "uv/messages.hpp"

namespace stackpin {
namespace {

// A backend tells what more it needs only once it is installed itself.
constexpr int most_rounds = 3;

Stack builder_stack(const Lock& lock, const Strings& requirements, bool has_history) {
  const Stack& own = lock.stack;
  Stack stack = {.name = "builder",
                 .python = own.python,
                 .base = own.base,
                 .platform = own.platform,
                 .glibc = own.glibc,
                 .packages = requirements,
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
  std::ranges::sort(stack.system);
  stack.system.erase(std::ranges::unique(stack.system).begin(), stack.system.end());
  return stack;
}

/// A wheel for each of the builder's requirements. No audit is needed, since none runs on a GPU.
std::vector<LockedPackage> resolve_tools(const Lock& builder, const PackageVersions& preferred,
                                         const Context& context) {
  const Strings& requirements = builder.stack.packages;
  for (const std::string& text : requirements) {
    if (Requirement::parse(text).source) {
      throw not_on_an_index(text);
    }
  }
  const PhaseTimer timer(context.timings, "resolve");
  const IndexSettings settings = read_index_settings(builder.stack.indexes);
  const Interpreter interpreter = Interpreter::of(builder);
  const Resolution resolution = resolve_with_uv(
      {.interpreter = interpreter, .requirements = requirements, .preferences = preferred},
      settings);
  refuse_unknown_extras(resolution.warnings, requirements);
  std::ranges::for_each(resolution.warnings, warn);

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
Lock builder_lock(const Lock& lock, const Stack& stack, const PackageVersions& preferred,
                  const Context& context) {
  const Cache& cache = context.cache();
  const std::string inputs =
      fmt::format("builder 1\n{} {} {} {}", lock.base ? lock.base->id : stack.base,
                  stack.platform.name, stack.python.str(), join(stack.system, " "));
  Lock before = lock;
  if (const auto record = cache.read_record(inputs + format_versions(lock.bare_system()))) {
    const Lock earlier = parse_lock_file(*record, "the cache's lock of a builder");
    before.base = earlier.base;
    before.system = earlier.system;
    before.added_system = {};
    before.stack.system = stack.system;
  }
  before.stack.target.reset();
  Lock builder = pin_native_dependencies(stack, before, before, {}, context);
  builder.packages = resolve_tools(builder, preferred, context);
  cache.write_record(inputs + format_versions(lock.bare_system()), format_lock_file(builder));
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

}  // namespace

BuiltWheel build_in_container(const Lock& lock, SourceTree& tree, const PackageVersions& preferred,
                              const Engine& engine, const fs::path& output,
                              const Context& context) {
  // What there is to say of the builder is not about the user's stack.
  std::vector<Finding> of_builder;
  Context inner = context.with_findings(of_builder);
  inner.engine = engine.name();

  const fs::path top = tree.unpack();
  Strings requirements = tree.build_requirements();
  requirements.emplace_back("build");
  for (int round = 0; round < most_rounds; ++round) {
    const Lock builder =
        builder_lock(lock, builder_stack(lock, requirements, fs::exists(top / ".git")),
                     choose_build_tools(lock, requirements, preferred), inner);
    const TemporaryImage image(engine, assemble_image(builder, builder.packages, {}, inner),
                               context.cache());

    PendingFile body(output);
    std::string first_line;
    const ByteSink take = [&](std::string_view piece) {
      const std::size_t length =
          first_line.ends_with('\n') ? 0 : std::min(piece.find('\n'), piece.size() - 1) + 1;
      first_line += piece.substr(0, length);
      body.file().write(piece.substr(length));
    };
    const ProcessResult result = engine.run_in(
        image.name(),
        {"--user=0", "--workdir=/", "--env", fmt::format("SOURCE_DATE_EPOCH={}", paths::file_time)},
        {.arguments = {paths::python, "-I", "-c",
                       std::string(embedded_file("src/sources/build_wheel.py")),
                       tree.project().lexically_relative(top)},
         .feed = [&](const File& pipe) { send_folder(top, pipe); },
         .on_output = take});
    const std::string answer(trim(first_line));
    if (result.ok() && WheelName::parse(answer)) {
      body.publish(output / answer);
      return {output / answer, builder.versions()};
    }
    if (!result.ok() || answer != "needs") {
      // The engine's own failures are 125 to 127.
      const bool did_start = result.status < 125 && !contains(result.err, "exec format error");
      throw Error(did_start ? Exit::no : Exit::undetermined,
                  "its build failed:\n" + last_lines(result.err, 25),
                  did_start ? "the build has no network, and only what its pyproject.toml asks "
                              "for; add the libraries that it needs to `system` or `conda`"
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
