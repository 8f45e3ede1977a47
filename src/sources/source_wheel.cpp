#include "sources/source_wheel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "archive/local_files.hpp"
#include "binary/wheel.hpp"
#include "fetch/source_tree.hpp"
#include "formats/json.hpp"
#include "python/wheel_name.hpp"
#include "sources/build_tools.hpp"
#include "sources/container_build.hpp"
#include "util/console.hpp"
#include "util/sha256.hpp"
#include "uv/uv.hpp"

namespace stackpin {
namespace {

std::string inputs_of(const Lock& lock, const std::string& name, const Source& source) {
  const Stack& stack = lock.stack;
  // A version may come from the tag that names a commit, and a build's torch from the indexes.
  std::string inputs = fmt::format(
      "built wheel 3\n{} {} {} {}\n{} {} {}\n{}\n{}{}", name, source.pin,
      source.kind == Source::Kind::git ? source.revision() : "", source.option("subdirectory"),
      stack.python.str(), stack.platform.name, lock.base ? lock.base->id : stack.base,
      join(stack.indexes, " "), join(stack.system, " "), format_versions(lock.bare_system()));
  for (const CondaPackage& package : lock.conda) {
    inputs += "\n" + package.sha256;
  }
  return inputs;
}

/// Only the stack's limits on what the build used count, so moving another pin builds nothing.
std::string with_limits(const std::string& inputs, const Stack& stack, const Strings& tools) {
  return inputs + "\nwithin " + join(limits_on(tools, stack), "\n");
}

/// For a lock that names its build's tools. Another build of the source may have had others.
std::string with_wish(const std::string& inputs, const Source& source) {
  return inputs + "\nwished for" + format_versions(source.built_with);
}

bool has_code_to_compile(const fs::path& folder) {
  static const Strings endings = {".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".rs", ".f", ".f90"};
  return std::ranges::any_of(list_all_files(folder), [](const LocalFile& file) {
    return std::ranges::find(endings, file.path.extension().string()) != endings.end();
  });
}

/// Nothing if the wheel would be of this machine rather than the target. `log` then says why.
std::optional<BuiltWheel> build_here(const Lock& lock, SourceTree& tree,
                                     const PackageVersions& preferred,
                                     const IndexSettings& settings, const fs::path& output,
                                     std::string& log) {
  BuiltWheel built;
  built.tools = choose_build_tools(lock, tree.build_requirements(), preferred);
  const ProcessResult result = build_with_uv(tree.project(), output, built.tools, settings);
  log = last_lines(without_credentials(result.err), 15);
  if (!result.ok()) {
    return std::nullopt;
  }
  for (const auto& entry : fs::directory_iterator(output)) {
    if (entry.path().string().ends_with("-none-any.whl") &&
        rank_wheel(entry.path().filename().string(), Interpreter::of(lock))) {
      built.path = entry.path();
      return built;
    }
  }
  log = "its wheel is not pure Python";
  return std::nullopt;
}

BuiltWheel build(const Lock& lock, SourceTree& tree, const PackageVersions& preferred,
                 const IndexSettings& settings, const Context& context, const fs::path& output) {
  std::string log;
  const bool tries_engine_first = has_code_to_compile(tree.project());
  if (auto built = tries_engine_first
                       ? std::nullopt
                       : build_here(lock, tree, preferred, settings, output / "here", log)) {
    return *built;
  }
  std::optional<Engine> engine;
  try {
    engine = Engine::find(context.engine);
  } catch (const Error& error) {
    if (error.status() != Exit::undetermined) {
      throw;
    }
    if (auto built = tries_engine_first
                         ? build_here(lock, tree, preferred, settings, output / "here", log)
                         : std::nullopt) {
      return *built;
    }
    throw Error(
        error.status(),
        fmt::format("it must be built in a container of the target:\n{}\n{}", log, error.what()),
        "start Docker or Podman, or give a wheel of it: NAME @ ./path.whl");
  }
  try {
    return build_in_container(lock, tree, preferred, *engine, output, context);
  } catch (const Error& error) {
    if (log.empty() || error.status() == Exit::interrupted) {
      throw;
    }
    throw Error(
        error.status(),
        fmt::format("on this machine:\n{}\nin a container of the target, {}", log, error.what()),
        error.hint());
  }
}

/// Checks the wheel at `path` against its name and the target.
LockedPackage describe(const Lock& lock, const std::string& name, const std::string& file,
                       const fs::path& path) {
  const auto wheel_name = WheelName::parse(file);
  if (!wheel_name || wheel_name->name != name) {
    throw Error(Exit::bad_input, fmt::format("it gives {}, which is not a wheel of {}", file, name),
                "correct the name before the @");
  }
  if (!rank_wheel(file, Interpreter::of(lock))) {
    throw Error(Exit::no,
                fmt::format("{} does not fit Python {} on {} with glibc {}", file,
                            lock.stack.python.str(), lock.stack.platform.name, lock.glibc.str()),
                "give a wheel for that target, or the source");
  }
  static_cast<void>(Wheel(path, name));
  return {name, wheel_name->version, file, fs::file_size(path), sha256_of_file(path)};
}

}  // namespace

std::optional<LockedPackage> recall_wheel(const Lock& lock, const std::string& name,
                                          const Source& source, const Cache& cache) {
  try {
    const std::string inputs = inputs_of(lock, name, source);
    const Strings tools = split_words(cache.read_record(inputs).value_or(""));
    const std::string key = with_wish(with_limits(inputs, lock.stack, tools), source);
    const OrderedJson json = OrderedJson::parse(cache.read_record(key).value_or(""));
    LockedPackage package = {
        name,
        json.at("version"),
        json.at("file"),
        json.at("size"),
        json.at("sha256"),
        std::nullopt,
        Source{source.kind, source.location, source.pin, json.at("source").at("built_with")}};
    const bool is_whole =
        is_sha256_hex(package.sha256) && has_size(cache.wheel(package.sha256), package.size);
    return is_whole ? std::optional(package) : std::nullopt;
  } catch (const OrderedJson::exception&) {
    return std::nullopt;  // A damaged record is only a miss.
  }
}

LockedPackage make_wheel(const Lock& lock, const std::string& name, const Source& source,
                         const std::string& url, const Context& context) {
  try {
    const Cache& cache = context.cache();
    const IndexSettings settings = read_index_settings(lock.stack.indexes);
    SourceTree tree(source, lock.stack.folder, url, settings.network, cache);
    Source pinned = source;
    pinned.pin = tree.pin();
    if (source.is_wheel()) {
      const std::string file =
          fs::path(source.kind == Source::Kind::url ? percent_decode(source.address())
                                                    : source.address())
              .filename();
      LockedPackage package = describe(lock, name, file, tree.file());
      package.source = pinned;
      return package;
    }
    if (auto known = recall_wheel(lock, name, pinned, cache)) {
      return *known;
    }
    say(fmt::format("building a wheel of {}; later runs reuse it", name));
    const TemporaryFolder output(cache.scratch());
    const BuiltWheel built = build(lock, tree, source.built_with, settings, context, output.path());
    LockedPackage package = describe(lock, name, built.path.filename(), built.path);
    pinned.built_with = built.tools;
    package.source = pinned;
    fs::rename(built.path, cache.wheel(package.sha256));
    const std::string inputs = inputs_of(lock, name, pinned);
    Strings tools;
    std::ranges::transform(built.tools, std::back_inserter(tools),
                           [](const auto& tool) { return tool.first; });
    for (const Source& asker : {Source(), source, pinned}) {
      cache.write_record(with_wish(with_limits(inputs, lock.stack, tools), asker),
                         package_to_json(package).dump());
    }
    cache.write_record(inputs, join(tools, " "));
    return package;
  } catch (const Error& error) {
    throw error.at(fmt::format("{} from {}", name, source.location));
  }
}

}  // namespace stackpin
