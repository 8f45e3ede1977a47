#include "base/base_image.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/base_reference.hpp"
#include "oci/layer_writer.hpp"
#include "registry/pull.hpp"
#include "util/console.hpp"
#include "util/environment.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

std::string import_inputs(const std::string& id, const Layer& layer) {
  return fmt::format("imported layer 1\n{} {}", id, layer.diff_id);
}

/// A compressed layer keeps its bytes. A plain one, as engines save them, is compressed here.
Layer import_layer(const fs::path& path, Layer layer, const Cache& cache) {
  const File file = File::open_to_read(path);
  const std::string start = file.read_at(0, std::min<std::uint64_t>(file.size(), 4));
  const bool is_zstd = start == "\x28\xb5\x2f\xfd";
  const bool is_plain = !is_zstd && !start.starts_with("\x1f\x8b");
  PendingFile pending(cache.scratch());
  Sha256 read_hash;
  Sha256 written_hash;
  const ByteSink keep = [&](std::string_view piece) {
    written_hash.update(is_plain ? piece : "");
    pending.file().write(piece);
  };
  GzipWriter gzip(keep);
  file.stream(0, file.size(), [&](std::string_view piece) {
    read_hash.update(piece);
    is_plain ? gzip.compress(piece) : keep(piece);
  });
  gzip.end_member();
  const std::string expected = is_plain ? layer.diff_id : layer.digest;
  if (!expected.empty() && read_hash.hex() != expected) {
    throw Error(Exit::bad_input, fmt::format("its layer {:.12} is damaged", expected),
                "get the image again");
  }
  layer.digest = (is_plain ? written_hash : read_hash).hex();
  layer.size = pending.file().size();
  layer.media_type = is_zstd ? media::zstd_layer : media::gzip_layer;
  layer.is_fresh = true;
  // The lock pins this image by its configuration alone, so its manifest must not reach ours.
  layer.inputs.clear();
  layer.toc.clear();
  pending.publish(cache.blob(layer.digest));
  return layer;
}

Base import_image(const SavedImage& image, const Cache& cache) {
  Base base = {image.base().config, image.base().layers};
  const std::string id = digest_of(base.config);
  parallel_for(base.layers.size(), available_processors(), [&](std::size_t i) {
    Layer& layer = base.layers[i];
    const auto known = recall_layer(cache, import_inputs(id, layer));
    layer = known ? *known : import_layer(image.layers()[i], layer, cache);
    remember_layer(cache, import_inputs(id, layer), layer);
  });
  keep_document(base.config, cache);
  return base;
}

std::optional<Base> recall_imported(const std::string& id, const Cache& cache) {
  const auto config = recall_document(id, cache);
  if (!config) {
    return std::nullopt;
  }
  Base base = {*config, layers_of_config(*config)};
  for (Layer& layer : base.layers) {
    const auto known = recall_layer(cache, import_inputs(id, layer));
    if (!known) {
      return std::nullopt;
    }
    layer = *known;
  }
  return base;
}

Base from_archive(const BaseRequest& request, const std::string& name, const Cache& cache) {
  fs::path path = request.folder / expand_home(name);
  ImageChoice choice = {request.platform};
  if (const std::size_t colon = name.find(':'); !fs::exists(path) && colon != std::string::npos) {
    path = request.folder / expand_home(name.substr(0, colon));
    choice.tag = name.substr(colon + 1);
  }
  if (!fs::exists(path)) {
    throw Error(Exit::bad_input, path.string() + " does not exist",
                "a stack file's paths start at its own folder");
  }
  return import_image(SavedImage(path, cache.scratch(), choice), cache);
}

void save_into(const PendingFile& archive, const Engine& engine, const std::string& name) {
  say(fmt::format("reading {} from {}", name, engine.name()));
  engine.save(name, [&](std::string_view piece) { archive.file().write(piece); });
}

/// An image that an engine has. It is saved at most once, and only if the cache lacks the answer.
class EngineImage {
 public:
  EngineImage(Engine engine, std::string name, const Platform& platform, const Cache& cache)
      : m_engine(std::move(engine)),
        m_name(std::move(name)),
        m_id(m_engine.require_image(m_name)),
        m_platform(platform),
        m_cache(cache) {}

  Base import() {
    // In containerd's store, an ID is not the digest of the image's configuration.
    const std::string inputs =
        fmt::format("configuration in an engine 1\n{} {}", m_id, m_platform.name);
    if (auto known = recall_imported(m_cache.read_record(inputs).value_or(m_id), m_cache)) {
      return *known;
    }
    Base base = import_image(saved(), m_cache);
    // The ID stays the same when the wanted platform is pulled later.
    require_platform(base, m_platform);
    m_cache.write_record(inputs, digest_of(base.config));
    return base;
  }

  bool was_pulled_by_containerd() {
    const std::string inputs = "pulled from 1\n" + m_id;
    auto sources = m_cache.read_record(inputs);
    if (!sources) {
      sources = join(saved().pulled_from(), " ");
      m_cache.write_record(inputs, *sources);
    }
    return std::ranges::count(split_words(*sources), ImageReference::parse(m_name).path()) > 0;
  }

 private:
  const SavedImage& saved() {
    if (!m_saved) {
      const PendingFile archive(m_cache.scratch());
      save_into(archive, m_engine, m_name);
      m_saved.emplace(archive.path(), m_cache.scratch(), ImageChoice{m_platform});
    }
    return *m_saved;
  }

  Engine m_engine;
  std::string m_name;
  std::string m_id;
  Platform m_platform;
  const Cache& m_cache;
  std::optional<SavedImage> m_saved;
};

/// As in a Dockerfile, a name may be that of an image built here. One that was pulled is pinned
/// in its registry instead, where other machines can find it.
std::optional<Base> find_built(const BaseRequest& request, const std::string& name,
                               const Cache& cache) {
  for (const Engine& engine : Engine::installed(request.engine)) {
    const Engine::Origin origin = engine.origin_of(name);
    if (origin == Engine::Origin::built || origin == Engine::Origin::untold) {
      EngineImage image(engine, name, request.platform, cache);
      if (origin == Engine::Origin::built || !image.was_pulled_by_containerd()) {
        return image.import();
      }
    }
  }
  return std::nullopt;
}

/// Whether a name that no lock pins could be taken from the engine, in place of its registry.
bool is_in_an_engine(const BaseRequest& request) {
  return !request.pin &&
         BaseReference::parse(request.reference).kind == BaseReference::Kind::image &&
         std::ranges::any_of(Engine::installed(request.engine), [&](const Engine& engine) {
           return engine.has_image(request.reference);
         });
}

Base find_base(const BaseRequest& request, const Cache& cache) {
  const BaseReference reference = BaseReference::parse(request.reference);
  const bool is_pinned_in_registry = request.pin && !request.pin->digest.empty();
  if (request.pin && !is_pinned_in_registry) {
    if (auto known = recall_imported(request.pin->id, cache)) {
      return *known;
    }
  }
  if (reference.kind == BaseReference::Kind::archive) {
    return from_archive(request, reference.name, cache);
  }
  if (reference.kind == BaseReference::Kind::engine) {
    return EngineImage(Engine::find(request.engine), reference.name, request.platform, cache)
        .import();
  }
  ImageReference image = ImageReference::parse(reference.name);
  if (is_pinned_in_registry) {
    image.digest = request.pin->digest;
  } else if (image.digest.empty() && (image.registry.empty() || image.registry == "localhost")) {
    if (auto built = find_built(request, reference.name, cache)) {
      return *built;
    }
  }
  return read_registry_image(image, request.platform, cache);
}

}  // namespace

Base open_base(const BaseRequest& request, const Cache& cache) {
  try {
    Base base = find_base(request, cache);
    require_platform(base, request.platform);
    if (request.pin && digest_of(base.config) != request.pin->id) {
      throw Error(Exit::no, "it is not the image that was locked",
                  "`stackpin lock STACK --upgrade-system` pins it as it is now");
    }
    return base;
  } catch (const Error& error) {
    const Error placed = error.at("the base " + request.reference);
    if (error.status() == Exit::interrupted || !is_in_an_engine(request)) {
      throw Error(placed);
    }
    throw Error(placed.status(), placed.what(),
                "the engine has an image of that name: write engine:" + request.reference,
                error.kind() == Error::Kind::registry_unreachable
                    ? Error::Kind::image_only_in_engine
                    : error.kind());
  }
}

SavedImage save_from_engine(const Engine& engine, const std::string& name, const Cache& cache) {
  const PendingFile archive(cache.scratch());
  save_into(archive, engine, name);
  return {archive.path(), cache.scratch()};
}

}  // namespace stackpin
