#include "workflow/fetch.hpp"

#include <algorithm>

#include "fetch/fetch.hpp"
#include "registry/pull.hpp"
#include "sources/fetch_sources.hpp"
#include "util/sha256.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

/// The layers below and beside the wheels. Tells whether all were sound, and removes any other.
bool fetch_system_layers(Lock& lock, bool frozen, const Context& context) {
  const Cache& cache = context.cache();
  std::vector<Layer> layers = fetch_base(lock, frozen, context).layers;
  fetch_layers(layers, cache);
  std::ranges::copy(fetch_conda_layers(lock, context), std::back_inserter(layers));
  if (const auto layer = fetch_cluster_layer(lock, cache)) {
    layers.push_back(*layer);
  }
  bool are_sound = true;
  for (const Layer& layer : layers) {
    const fs::path blob = cache.blob(layer.digest);
    if (!layer.is_fresh && fs::exists(blob) && sha256_of_file(blob) != layer.digest) {
      fs::remove(blob);
      are_sound = false;
    }
  }
  return are_sound;
}

}  // namespace

void fetch_stack(const StackSource& source, const FetchRequest& request, Report& report,
                 const Context& context) {
  const LockFile file = request.frozen ? matching_lock(source) : current_lock(source, context);
  FetchResult& result = report.result.emplace<FetchResult>();
  result.packages = file.first().versions();
  result.has_several_platforms = file.platforms.size() > 1;
  for (Lock lock : file.platforms) {
    fetch_and_verify_wheels(lock, request.frozen, context);
    const bool with_base = lock.glibc_of_base() && !request.no_base;
    if (with_base && !fetch_system_layers(lock, request.frozen, context) &&
        !fetch_system_layers(lock, request.frozen, context)) {
      throw Error(Exit::undetermined, "the base's layers were damaged again in the cache",
                  "check the disk, or set STACKPIN_CACHE_DIR to another");
    }
    result.platforms.push_back(
        {lock.stack.platform, lock.packages.size(), total_size(lock.packages), with_base});
  }
}

}  // namespace stackpin
