#include "registry/pull.hpp"

#include <fmt/core.h>

#include <map>

#include "oci/manifest_reader.hpp"
#include "registry/registry.hpp"
#include "store/download.hpp"
#include "util/console.hpp"
#include "util/parallel.hpp"
#include "util/sha256.hpp"

namespace stackpin {

void keep_document(const std::string& content, const Cache& cache) {
  cache.write_record("document\n" + digest_of(content), content);
}

std::optional<std::string> recall_document(const std::string& digest, const Cache& cache) {
  auto content = cache.read_record("document\n" + digest);
  return content && digest_of(*content) == digest ? content : std::nullopt;
}

Base read_registry_image(const ImageReference& image, const Platform& platform, const Cache& cache,
                         bool to_borrow) {
  Repository repository(image,
                        to_borrow ? Repository::Access::read_current : Repository::Access::read);
  const auto through_cache = [&](auto get) {
    return [&, get](const std::string& digest) {
      auto content = recall_document(digest, cache);
      if (!content) {
        content = (repository.*get)(digest);
        keep_document(*content, cache);
      }
      return *content;
    };
  };
  const ReadByDigest read_manifest = through_cache(&Repository::get_manifest);
  const std::string top = image.digest.empty()
                              ? repository.get_manifest(image.tag.empty() ? "latest" : image.tag)
                              : read_manifest(image.digest);
  keep_document(top, cache);
  Base base = read_image(top, {.platform = platform, .to_borrow = to_borrow}, read_manifest,
                         through_cache(&Repository::get_blob));
  for (Layer& layer : base.layers) {
    layer.origin = ImageReference{image.registry, image.repository};
  }
  return base;
}

void fetch_layers(const std::vector<Layer>& layers, const Cache& cache) {
  std::vector<Layer> absent;
  std::map<std::string, Repository> repositories;
  std::uint64_t total = 0;
  for (const Layer& layer : layers) {
    if (layer.origin && !has_size(cache.blob(layer.digest), layer.size)) {
      absent.push_back(layer);
      total += layer.size;
      repositories.try_emplace(
          layer.origin->str(), *layer.origin,
          layer.is_borrowed ? Repository::Access::read_current : Repository::Access::read);
    }
  }
  if (absent.empty()) {
    return;
  }
  say(fmt::format("fetching {} of {} ({})", count_of(absent.size(), "layer"),
                  repositories.begin()->first, human_size(total)));
  Progress progress("downloading", total);
  parallel_for(absent.size(), parallel_transfers, [&](std::size_t i) {
    try {
      repositories.at(absent[i].origin.value_or(ImageReference()).str())
          .download(absent[i], cache, progress);
    } catch (const Error& error) {
      throw absent[i].is_borrowed && error.status() != Exit::interrupted
          ? error.with_hint("try again, or make the layer anew with --no-cache-from")
          : Error(error);
    }
  });
}

}  // namespace stackpin
