#include "workflow/fetch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/prepared_base.hpp"
#include "layers/cluster_layer.hpp"
#include "resolve/conda_files.hpp"
#include "resolve/fabric_plugin.hpp"
#include "util/parallel.hpp"
#include "util/sha256.hpp"
#include "uv/addresses.hpp"
#include "workflow/source_wheel.hpp"

namespace stackpin {
namespace {

LockedPackage remake(const Lock& lock, const LockedPackage& package, const Source& source,
                     const std::string& engine, const Cache& cache) {
  if (auto known = recall_wheel(lock, package.name, source)) {
    return *known;
  }
  const bool needs_address =
      source.kind == Source::Kind::sdist && !fs::exists(cache.wheel(source.pin));
  return make_wheel(
      lock, package.name, source,
      needs_address
          ? find_addresses(lock, {package}, read_index_settings(lock.stack.indexes)).at(0).url
          : "",
      engine);
}

}  // namespace

WheelDownloads find_missing_wheels(const Lock& lock, const std::vector<LockedPackage>& packages,
                                   const Cache& cache) {
  std::vector<LockedPackage> missing;
  std::ranges::copy_if(packages, std::back_inserter(missing), [&](const LockedPackage& package) {
    return !has_size(cache.wheel(package.sha256), package.size) && !package.source;
  });
  if (missing.empty()) {
    return {};
  }
  const IndexSettings settings = read_index_settings(lock.stack.indexes);
  return {find_addresses(lock, missing, settings), settings.network};
}

void fetch_wheels(const Lock& lock, const std::vector<LockedPackage>& packages, const Cache& cache,
                  Timings& timings) {
  const PhaseTimer timer(timings, "fetch");
  if (const WheelDownloads missing = find_missing_wheels(lock, packages, cache);
      !missing.files.empty()) {
    download_all(missing.files, cache, missing.network);
  }
}

void fetch_sources(Lock& lock, const FetchOptions& options, const Cache& cache, Timings& timings,
                   std::vector<Finding>& findings) {
  for (LockedPackage& package : lock.packages) {
    if (!package.source || has_size(cache.wheel(package.sha256), package.size)) {
      continue;
    }
    const PhaseTimer timer(timings, "sources");
    LockedPackage made = remake(lock, package, *package.source, options.engine, cache);
    if (made.sha256 == package.sha256) {
      continue;
    }
    const bool is_refused =
        options.frozen || made.version != package.version || package.source->is_wheel();
    findings.push_back(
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

void fetch_and_verify_wheels(Lock& lock, const FetchOptions& options, const Cache& cache,
                             Timings& timings, std::vector<Finding>& findings) {
  {
    const PhaseTimer timer(timings, "verify");
    parallel_for(lock.packages.size(), available_processors(), [&](std::size_t i) {
      const fs::path path = cache.wheel(lock.packages[i].sha256);
      if (fs::exists(path) && sha256_of_file(path) != lock.packages[i].sha256) {
        fs::remove(path);
      }
    });
  }
  fetch_sources(lock, options, cache, timings, findings);
  fetch_wheels(lock, lock.packages, cache, timings);
}

Base fetch_base(Lock& lock, const FetchOptions& options, const Cache& cache, Timings& timings,
                std::vector<Finding>& findings) {
  const PhaseTimer timer(timings, "base");
  const PackageVersions locked = lock.system;
  Base base = locked_base(lock, options.frozen, options.engine, cache);
  const Strings changes = locked.empty() ? Strings() : describe_changes(locked, lock.system);
  for (const std::string& change : changes) {
    findings.push_back({"base-drift", options.frozen ? Severity::error : Severity::warning, "",
                        "the Debian mirror has moved on: " + change,
                        "`stackpin lock STACK --upgrade-system` pins today's versions"});
  }
  if (options.frozen && !changes.empty()) {
    throw Error(Exit::no,
                fmt::format("--frozen: the base differs from the lock in {}",
                            count_of(changes.size(), "package")),
                "lock with --upgrade-system, or set STACKPIN_DEBIAN_MIRROR to a snapshot that has "
                "the locked versions");
  }
  return base;
}

std::vector<Layer> fetch_conda_layers(const Lock& lock, const Cache& cache, Timings& timings) {
  if (lock.conda.empty()) {
    return {};
  }
  const PhaseTimer timer(timings, "conda");
  return {fetch_conda_layer(lock, cache)};
}

std::optional<Layer> fetch_cluster_layer(const Lock& lock, const Cache& cache) {
  if (!lock.fabric && !lock.stack.mpi) {
    return std::nullopt;
  }
  return build_cluster_layer(lock, [&] { return fetch_plugin_archive(lock, cache); }, cache);
}

}  // namespace stackpin
