#include "fetch/conda_files.hpp"

#include <algorithm>

#include "base/micromamba.hpp"
#include "layers/conda_layer.hpp"
#include "uv/index_settings.hpp"

namespace stackpin {

void fetch_conda_packages(const Lock& lock, const Cache& cache) {
  std::vector<CondaPackage> missing;
  std::ranges::copy_if(lock.conda, std::back_inserter(missing), [&](const CondaPackage& package) {
    return !has_size(cache.wheel(package.sha256), package.size);
  });
  if (!missing.empty()) {
    download_all(find_conda_addresses(lock, missing), cache, read_index_settings({}).network);
  }
}

Layer fetch_conda_layer(const Lock& lock, const Cache& cache, const LayerOffers& offers) {
  if (auto layer = find_conda_layer(lock, offers, cache)) {
    return *layer;
  }
  fetch_conda_packages(lock, cache);
  return build_conda_layer(lock, cache);
}

}  // namespace stackpin
