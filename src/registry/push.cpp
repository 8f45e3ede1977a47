#include "registry/push.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "registry/pull.hpp"
#include "store/download.hpp"
#include "util/parallel.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

/// The record of a repository of this registry in which the layer was last seen.
std::string sighting(const Layer& layer, const Repository& repository) {
  return fmt::format("layer seen 1\n{} {}", repository.host(), layer.digest);
}

}  // namespace

Pusher::Pusher(const ImageNames& names, const Cache& cache)
    : m_cache(cache), m_connections(parallel_transfers) {
  std::map<std::string, Destination*> by_repository;
  for (const ImageReference& name : names) {
    Destination*& destination =
        by_repository[ImageReference{name.registry, name.repository}.qualified()];
    if (destination == nullptr) {
      destination = &m_destinations.emplace_back(name);
      destination->repository.connect();
    }
    destination->tags.push_back(name.tag);
  }
}

bool Pusher::mount(const Layer& layer, Repository& repository) {
  std::set<std::string> others = {m_cache.read_record(sighting(layer, repository)).value_or("")};
  if (layer.origin && registry_place(*layer.origin, false).host == repository.host()) {
    others.insert(layer.origin->path());
  }
  return std::ranges::any_of(others, [&](const std::string& other) {
    return is_word(other, "/._-") && other != repository.path() &&
           repository.mount("sha256:" + layer.digest, other);
  });
}

void Pusher::upload(const Layer& layer, Repository& repository, Progress* progress) {
  fetch_layers({layer}, m_cache);
  const File file = File::open_to_read(m_cache.blob(layer.digest));
  HttpRequest content = {.upload = &file};
  std::optional<Progress::Item> item;
  if (progress != nullptr) {
    item.emplace(*progress, layer.description, layer.size);
    content.on_sent = [&](std::uint64_t bytes) { item->set_done(bytes); };
  }
  // The registry hashes it, so we need not, unless it objects.
  if (!repository.upload("sha256:" + layer.digest, content)) {
    Layer suspect = layer;
    suspect.is_fresh = false;
    stream_checked(suspect, m_cache, [](std::string_view) {});
    throw repository.garbled();
  }
  m_bytes_sent += layer.size;
}

void Pusher::send(const Layer& layer, Destination& destination, Progress* progress) {
  {
    const std::scoped_lock lock(m_mutex);
    if (!destination.claimed.insert(layer.digest).second) {
      return;
    }
  }
  Repository& repository = destination.repository;
  m_connections.run(0, [&] {
    if (!repository.has_blob("sha256:" + layer.digest) && !mount(layer, repository)) {
      upload(layer, repository, progress);
    }
    m_cache.write_record(sighting(layer, repository), repository.path());
  });
}

void Pusher::push_layer(const Layer& layer) {
  for (Destination& destination : m_destinations) {
    send(layer, destination, nullptr);
  }
}

void Pusher::send_parts(const ImageSet& set, Destination& destination) {
  Repository& repository = destination.repository;
  std::vector<Layer> layers = set.layers();
  std::erase_if(layers,
                [&](const Layer& layer) { return destination.claimed.contains(layer.digest); });
  std::ranges::stable_sort(layers, std::greater(), &Layer::size);
  Progress progress("pushing", Image{.layers = layers}.size());
  parallel_for(layers.size(), m_connections.width(),
               [&](std::size_t i) { send(layers[i], destination, &progress); });
  for (const Image& image : set.images) {
    repository.put_blob(image.config);
    if (set.images.size() > 1) {
      repository.put_manifest(digest_of(image.manifest), media::manifest, image.manifest);
    }
  }
}

void Pusher::finish(const ImageSet& set) {
  for (Destination& destination : m_destinations) {
    // Even under a tag that is right, a registry's clean-up may have removed a part.
    send_parts(set, destination);
    for (const std::string& tag : destination.tags) {
      destination.repository.put_manifest(tag, set.media_type(), set.document());
    }
  }
}

}  // namespace stackpin
