#include "registry/offers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>

#include "registry/pull.hpp"
#include "registry/registry.hpp"
#include "store/download.hpp"
#include "util/interrupt.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

std::vector<Layer> offered_by(const ImageReference& name, const Platform& platform,
                              const std::string& format, const Cache& cache) {
  std::vector<Layer> layers = read_registry_image(name, platform, cache, true).layers;
  if (const auto unsound = std::ranges::count_if(layers, [](const Layer& layer) {
        return !layer.is_borrowed && !layer.inputs.empty() && !layer.format.empty();
      })) {
    say(fmt::format("{} has {} whose record does not match", name.str(),
                    count_of(static_cast<std::size_t>(unsound), "layer")));
  }
  std::erase_if(layers,
                [&](const Layer& layer) { return !layer.is_borrowed || layer.format != format; });
  // A registry's clean-up may have removed a layer from under a tag.
  Repository repository(name, Repository::Access::read_current);
  parallel_for(layers.size(), 2 * parallel_transfers,
               [&](std::size_t i) { layers[i].is_borrowed = repository.has_layer(layers[i]); });
  std::erase_if(layers, [](const Layer& layer) { return !layer.is_borrowed; });
  for (Layer& layer : layers) {
    layer.origin = name;
  }
  return layers;
}

std::vector<Layer> read_offers(const CacheImages& images, const Platform& platform,
                               const std::string& format, const Cache& cache) {
  std::vector<ImageReference> names = images.replaced;
  names.insert(names.end(), images.named.begin(), images.named.end());
  std::vector<Layer> all;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool is_named = i >= images.replaced.size();
    try {
      const std::vector<Layer> layers = offered_by(names[i], platform, format, cache);
      all.insert(all.end(), layers.begin(), layers.end());
      if (is_named && layers.empty()) {
        warn(
            fmt::format("--cache-from {} offers no layer\nstackpin 0.3 or later must have pushed "
                        "it, with the same --compression",
                        names[i].str()));
      }
    } catch (const Error& error) {
      throw_if_interrupted();
      if (is_named) {
        warn(fmt::format("--cache-from {} offers no layer: {}", names[i].str(), error.what()));
      }
    }
  }
  return all;
}

}  // namespace

LayerOffers offers_of(const CacheImages& images, const Platform& platform,
                      const std::string& format, const Cache& cache) {
  if (images.replaced.empty() && images.named.empty()) {
    return {};
  }
  const std::shared_future<std::vector<Layer>> layers =
      std::async(std::launch::deferred, read_offers, images, platform, format, std::cref(cache));
  return [layers]() -> const std::vector<Layer>& { return layers.get(); };
}

}  // namespace stackpin
