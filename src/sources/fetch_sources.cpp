#include "sources/fetch_sources.hpp"

#include <fmt/core.h>

#include "fetch/fetch.hpp"
#include "sources/build_plan.hpp"
#include "sources/source_wheel.hpp"
#include "util/error.hpp"
#include "util/parallel.hpp"
#include "util/sha256.hpp"
#include "uv/addresses.hpp"

namespace stackpin {
namespace {

LockedPackage remake(Lock lock, const LockedPackage& package, const Source& source,
                     const Context& context) {
  // A lock of 0.1.0 has a wheel that was built with no toolkit.
  if (!was_built_for_gpus(source)) {
    lock.stack.target.reset();
  }
  if (auto known = recall_wheel(lock, package.name, source, context.cache())) {
    return *known;
  }
  const bool needs_address =
      source.kind == Source::Kind::sdist && !fs::exists(context.cache().wheel(source.pin));
  return make_wheel(
      lock,
      {package.name, source,
       needs_address ? find_addresses(lock, {package}, index_settings_for(lock.stack)).at(0).url
                     : ""},
      context);
}

}  // namespace

void fetch_sources(Lock& lock, bool frozen, const Context& context) {
  for (LockedPackage& package : lock.packages) {
    if (!package.source || has_size(context.cache().wheel(package.sha256), package.size)) {
      continue;
    }
    const PhaseTimer timer(context.timings, "sources");
    LockedPackage made = remake(lock, package, *package.source, context);
    if (made.sha256 == package.sha256) {
      continue;
    }
    const bool is_refused = frozen || made.version != package.version || package.source->is_wheel();
    context.findings.push_back(
        {"source-drift", is_refused ? Severity::error : Severity::warning, package.name,
         fmt::format("{} was made again from {}, and {} is not the wheel that was locked",
                     package.title(), package.source->location, made.file),
         "keep the cache between runs, or keep the wheel and name it: NAME @ ./path.whl"});
    if (is_refused) {
      throw Error(Exit::no, fmt::format("the wheel of {} differs from the lock", package.name),
                  "`stackpin lock` pins the new one");
    }
    made.facts = package.facts;
    package = std::move(made);
  }
}

void fetch_and_verify_wheels(Lock& lock, bool frozen, const Context& context) {
  {
    const PhaseTimer timer(context.timings, "verify");
    parallel_for(lock.packages.size(), available_processors(), [&](std::size_t i) {
      const fs::path path = context.cache().wheel(lock.packages[i].sha256);
      if (fs::exists(path) && sha256_of_file(path) != lock.packages[i].sha256) {
        fs::remove(path);
      }
    });
  }
  fetch_sources(lock, frozen, context);
  fetch_wheels(lock, lock.packages, context);
}

}  // namespace stackpin
