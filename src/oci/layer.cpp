#include "oci/layer.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include "archive/tar.hpp"
#include "util/sha256.hpp"

namespace stackpin {

// NOLINTNEXTLINE(misc-const-correctness): the macro is the library's.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Layer, digest, diff_id, size, description, packages,
                                                media_type, parts, format, toc)

std::optional<Layer> recall_layer(const Cache& cache, const std::string& inputs) {
  const auto record = cache.read_record(inputs);
  if (!record) {
    return std::nullopt;
  }
  try {
    auto layer = nlohmann::json::parse(*record).get<Layer>();
    const bool whole = is_sha256_hex(layer.digest) && is_sha256_hex(layer.diff_id) &&
                       has_size(cache.blob(layer.digest), layer.size);
    return whole ? std::optional(layer) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;  // A damaged record is only a miss: the layer is made again.
  }
}

void stream_checked(const Layer& layer, const Cache& cache, const ByteSink& sink) {
  Sha256 hash;
  File::open_to_read(cache.blob(layer.digest)).stream(0, layer.size, [&](std::string_view piece) {
    hash.update(layer.is_fresh ? "" : piece);
    sink(piece);
  });
  if (!layer.is_fresh && hash.hex() != layer.digest) {
    throw discard_damaged(cache.blob(layer.digest), "the layer of " + layer.description);
  }
}

void remember_layer(const Cache& cache, const std::string& inputs, const Layer& layer) {
  cache.write_record(inputs, nlohmann::json(layer).dump());
}

std::string name_of_inputs(const std::string& inputs) {
  return inputs.substr(0, inputs.find(' ')) + ":" + sha256_hex(inputs);
}

std::optional<Layer> find_layer(const Cache& cache, const std::string& inputs,
                                const LayerOffers& offers) {
  if (auto layer = recall_layer(cache, inputs)) {
    layer->inputs = name_of_inputs(inputs);
    return layer;
  }
  return find_offered(inputs, offers);
}

std::optional<Layer> find_offered(const std::string& inputs, const LayerOffers& offers) {
  if (!offers) {
    return std::nullopt;
  }
  const auto found = std::ranges::find(offers(), name_of_inputs(inputs), &Layer::inputs);
  return found != offers().end() ? std::optional(*found) : std::nullopt;
}

void record_layer(const Cache& cache, const std::string& inputs, Layer& layer) {
  layer.inputs = name_of_inputs(inputs);
  if (!layer.is_borrowed) {
    remember_layer(cache, inputs, layer);
  }
}

void require_diff_id(const Layer& layer, const Cache& cache) {
  Sha256 hash;
  read_decompressed(cache.blob(layer.digest), [&](std::string_view piece) { hash.update(piece); });
  if (hash.hex() != layer.diff_id) {
    throw Error(Exit::undetermined,
                "the layer sha256:" + layer.digest + " is not what its image's record says",
                "--no-cache-from takes no layer from a registry");
  }
}

}  // namespace stackpin
