#include "fetch/fetch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/prepared_base.hpp"
#include "fetch/conda_files.hpp"
#include "fetch/fabric_archive.hpp"
#include "layers/cluster_layer.hpp"
#include "uv/addresses.hpp"

namespace stackpin {

WheelDownloads find_missing_wheels(const Lock& lock, const std::vector<LockedPackage>& packages,
                                   const Cache& cache) {
  std::vector<LockedPackage> missing;
  std::ranges::copy_if(packages, std::back_inserter(missing), [&](const LockedPackage& package) {
    return !has_size(cache.wheel(package.sha256), package.size) && !package.source;
  });
  if (missing.empty()) {
    return {};
  }
  const IndexSettings settings = index_settings_for(lock.stack);
  return {find_addresses(lock, missing, settings), settings.network};
}

void fetch_wheels(const Lock& lock, const std::vector<LockedPackage>& packages,
                  const Context& context) {
  const PhaseTimer timer(context.timings, "fetch");
  download_wheels(find_missing_wheels(lock, packages, context.cache()), context.cache());
}

WheelLocator locator_of(const Lock& lock, const Cache& cache) {
  return [&lock, &cache](const std::vector<LockedPackage>& packages) {
    return find_missing_wheels(lock, packages, cache);
  };
}

Base fetch_base(Lock& lock, bool frozen, const Context& context, const LayerOffers& offers) {
  const PhaseTimer timer(context.timings, "base");
  const DebianPackages locked = lock.system;
  const auto report = [&](const std::string& drift) {
    context.findings.push_back(
        {"base-drift", frozen ? Severity::error : Severity::warning, "",
         "the Debian mirror has moved on: " + drift,
         with_files(locked).empty()
             ? "`stackpin lock STACK --upgrade-system` pins today's versions"
             : "STACKPIN_DEBIAN_SNAPSHOT names an archive of older files, and "
               "`stackpin lock STACK --upgrade-system` pins today's"});
  };
  Base base;
  try {
    base = locked_base(lock, frozen, context.engine, context.cache(), offers);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::debian_files_gone) {
      throw;
    }
    report(error.what());
    throw error.at("--frozen");
  }
  Strings changes =
      locked.empty() ? Strings() : describe_changes(versions_of(locked), versions_of(lock.system));
  if (changes.empty() && !with_files(locked).empty() && lock.system != locked) {
    changes.emplace_back("it has the locked versions, but not the locked files");
  }
  std::ranges::for_each(changes, report);
  if (frozen && !changes.empty()) {
    throw Error(Exit::no,
                fmt::format("--frozen: the base differs from the lock in {}",
                            count_of(changes.size(), "package")),
                "lock with --upgrade-system, or set STACKPIN_DEBIAN_MIRROR to a snapshot that has "
                "the locked versions");
  }
  return base;
}

std::vector<Layer> fetch_conda_layers(const Lock& lock, const Context& context,
                                      const LayerOffers& offers) {
  if (lock.conda.empty()) {
    return {};
  }
  const PhaseTimer timer(context.timings, "conda");
  return {fetch_conda_layer(lock, context.cache(), offers)};
}

std::optional<Layer> fetch_cluster_layer(const Lock& lock, const Cache& cache,
                                         const LayerOffers& offers) {
  if (!lock.fabric && !lock.stack.mpi) {
    return std::nullopt;
  }
  return build_cluster_layer(
      lock, [&] { return fetch_plugin_archive(lock, cache); }, offers, cache);
}

}  // namespace stackpin
