#include "sources/source_wheel.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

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
  std::string inputs =
      fmt::format("built wheel 4\n{} {} {} {}\n{} {} {}\n{}\n{}{}", name, source.pin,
                  source.kind == Source::Kind::git ? source.revision() : "",
                  source.option("subdirectory"), stack.python.str(), stack.platform.name,
                  lock.base ? lock.base->id : stack.base, join(stack.all_indexes(), " "),
                  join(stack.system, " "), format_versions(versions_of(lock.bare_system())));
  for (const CondaPackage& package : lock.conda) {
    inputs += "\n" + package.sha256;
  }
  if (const auto settings = stack.sources.find(name); settings != stack.sources.end()) {
    inputs += fmt::format("{}\nconda {}\nsystem {}", format_versions(settings->second.env),
                          join(settings->second.conda, ";"), join(settings->second.system, " "));
  }
  return inputs;
}

/// Stands among a build's tools for a source that has CUDA code. No package has such a name.
constexpr const char* cuda_code = "(cuda)";

/// Only what the build used counts, so moving another pin builds nothing.
std::string lock_as_seen_by(const Strings& tools, const Lock& lock, const std::string& name) {
  PackageVersions held = lock.versions();
  std::erase_if(held, [&](const auto& pin) {
    return !is_held_in_builds(pin.first) || std::ranges::count(tools, pin.first) == 0;
  });
  const BuildPlan plan =
      plan_build(lock, name, {.uses_cuda = std::ranges::count(tools, cuda_code) > 0});
  return fmt::format("\nwithin {}\nagainst{}\nwith {} {}{}",
                     join(limits_on(tools, lock.stack), "\n"), format_versions(held),
                     join(plan.conda, ";"), join(plan.requirements, " "),
                     format_versions(plan.environment));
}

Strings tools_of(const Source& source, bool uses_cuda) {
  Strings tools = uses_cuda ? Strings{cuda_code} : Strings();
  std::ranges::transform(source.built_with, std::back_inserter(tools),
                         [](const auto& tool) { return tool.first; });
  return tools;
}

/// For a lock that names its build's tools. Another build of the source may have had others.
std::string with_wish(const std::string& inputs, const Source& source) {
  return inputs + "\nwished for" + format_versions(source.built_with);
}

/// Nothing if the wheel would be of this machine rather than the target. `log` then says why.
std::optional<BuiltWheel> build_here(const BuildJob& job, std::string& log) {
  const Lock& lock = job.lock;
  const fs::path output = job.output / "here";
  BuiltWheel built;
  built.tools = choose_build_tools(lock, job.plan.requirements, job.earlier.built_with);
  const TemporaryFolder settings;
  Command command = uv_build_command(job.tree.project(), output, built.tools,
                                     index_settings_for(lock.stack), settings.path());
  for (const auto& [name, value] : job.plan.environment) {
    command.environment[name] = value;
  }
  command.on_error = job.log.sink();
  const ProcessResult result = run(command);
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

BuiltWheel build(const BuildJob& job, const SourceNeeds& needs, const Context& context) {
  std::string log;
  // uv would give the build none of these.
  const bool needs_engine = !job.plan.conda.empty() || !job.plan.system.empty();
  const bool tries_engine_first = needs_engine || needs.has_code_to_compile;
  if (auto built = tries_engine_first ? std::nullopt : build_here(job, log)) {
    return *built;
  }
  std::optional<Engine> engine;
  try {
    engine = Engine::find(context.engine);
  } catch (const Error& error) {
    if (error.status() != Exit::undetermined) {
      throw;
    }
    if (auto built = tries_engine_first && !needs_engine ? build_here(job, log) : std::nullopt) {
      return *built;
    }
    throw Error(error.status(),
                fmt::format("it must be built in a container of the target:\n{}",
                            trim(log + "\n" + error.what())),
                "start Docker or Podman, or give a wheel of it: NAME @ ./path.whl");
  }
  try {
    return build_in_container(job, *engine, context);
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

/// Under each key by which a later run may ask: with or without a lock's wishes and versions.
void remember_wheel(const Lock& lock, const LockedPackage& package, const Source& wished,
                    const Source& pinned, bool uses_cuda, const Cache& cache) {
  const std::string inputs = inputs_of(lock, package.name, pinned);
  const Strings tools = tools_of(pinned, uses_cuda);
  for (const Lock& against : {lock, with_versions(lock, {})}) {
    for (const Source& asker : {Source(), wished, pinned}) {
      cache.write_record(with_wish(inputs + lock_as_seen_by(tools, against, package.name), asker),
                         package_to_json(package).dump());
    }
  }
  cache.write_record(inputs, join(tools, " "));
}

LockedPackage build_wheel(const Lock& lock, const WheelOrder& order, Source pinned,
                          SourceTree& tree, const SourceNeeds& needs, const Context& context) {
  const Cache& cache = context.cache();
  const BuildPlan plan = plan_build(lock, order.name, needs);
  BuildLog log(cache.root() / "records" /
               fmt::format("{}-{:.12}.log", order.name,
                           sha256_hex(inputs_of(lock, order.name, pinned) +
                                      format_versions(plan.environment))));
  say(fmt::format("building a wheel of {}{}; later runs reuse it, and its log is {}", order.name,
                  plan.is_for_gpus ? " for " + lock.stack.target.value_or(Target()).describe() : "",
                  log.path().string()));
  const TemporaryFolder output(cache.scratch());
  BuiltWheel built;
  try {
    built = build({lock, tree, plan, order.source, output.path(), log}, needs, context);
  } catch (const Error& error) {
    throw fs::is_empty(log.path())
        ? error
        : error.with_hint(
              fmt::format("{}\nthe whole log is {}", error.hint(), log.path().string()));
  }
  LockedPackage package = describe(lock, order.name, built.path.filename(), built.path);
  pinned.built_with = built.tools;
  pinned.environment = plan.environment;
  pinned.conda = built.conda;
  pinned.system = built.system;
  package.source = pinned;
  fs::rename(built.path, cache.wheel(package.sha256));
  remember_wheel(lock, package, order.source, pinned, needs.uses_cuda, cache);
  return package;
}

}  // namespace

std::optional<LockedPackage> recall_wheel(const Lock& lock, const std::string& name,
                                          const Source& source, const Cache& cache) {
  try {
    const std::string inputs = inputs_of(lock, name, source);
    const Strings tools = split_words(cache.read_record(inputs).value_or(""));
    const std::string key = with_wish(inputs + lock_as_seen_by(tools, lock, name), source);
    const OrderedJson json = OrderedJson::parse(cache.read_record(key).value_or(""));
    Source built = {source.kind, source.location, source.pin};
    read_build_inputs(json.at("source"), built);
    LockedPackage package = {
        name, json.at("version"), json.at("file"), json.at("size"), json.at("sha256"), std::nullopt,
        built};
    const bool is_whole =
        is_sha256_hex(package.sha256) && has_size(cache.wheel(package.sha256), package.size);
    return is_whole ? std::optional(package) : std::nullopt;
  } catch (const OrderedJson::exception&) {
    return std::nullopt;  // A damaged record is only a miss.
  }
}

LockedPackage make_wheel(const Lock& lock, const WheelOrder& order, const Context& context) {
  const std::string& name = order.name;
  const Source& source = order.source;
  try {
    const Cache& cache = context.cache();
    SourceTree tree(source, lock.stack.folder, order.url, index_settings_for(lock.stack).network,
                    cache);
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
    const SourceNeeds needs = inspect_source(tree.project(), tree.build_requirements());
    if (!order.settle || (needs.frameworks.empty() && !(needs.uses_cuda && lock.stack.target))) {
      return build_wheel(lock, order, pinned, tree, needs, context);
    }
    const Lock settled = with_versions(lock, order.settle(needs.frameworks));
    const auto known = recall_wheel(settled, name, pinned, cache);
    return known ? *known : build_wheel(settled, order, pinned, tree, needs, context);
  } catch (const Error& error) {
    throw error.at(fmt::format("{} from {}", name, source.location));
  }
}

std::string built_against(const Lock& lock, const LockedPackage& wheel) {
  const Source source = wheel.source.value_or(Source());
  return lock_as_seen_by(tools_of(source, was_built_for_gpus(source)), lock, wheel.name);
}

Lock with_versions(Lock lock, const PackageVersions& versions) {
  lock.packages.clear();
  for (const auto& [name, version] : versions) {
    lock.packages.push_back({name, version});
  }
  return lock;
}

}  // namespace stackpin
