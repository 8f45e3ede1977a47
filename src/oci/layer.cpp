#include "oci/layer.hpp"

#include <nlohmann/json.hpp>

#include "util/sha256.hpp"

namespace stackpin {

// NOLINTNEXTLINE(misc-const-correctness): the macro is the library's.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Layer, digest, diff_id, size, description, packages,
                                                media_type)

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

}  // namespace stackpin
