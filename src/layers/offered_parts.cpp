#include "layers/offered_parts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "registry/pull.hpp"
#include "util/interrupt.hpp"

namespace stackpin {

OfferedParts::OfferedParts(const Strings& wanted, const LayerOffers& offers) {
  if (wanted.empty() || !offers) {
    return;
  }
  for (const Layer& layer : offers()) {
    std::set<std::string> offered;
    std::ranges::copy_if(wanted, std::inserter(offered, offered.end()),
                         [&](const std::string& inputs) { return has_part(layer, inputs); });
    if (offered.size() > m_offered.size()) {
      m_layer = layer;
      m_offered = std::move(offered);
    }
  }
}

void OfferedParts::fetch(Compression compression, const Cache& cache) {
  if (empty()) {
    return;
  }
  try {
    fetch_layers({m_layer}, cache);
    require_diff_id(m_layer, cache);
    m_parts = std::make_shared<LayerParts>(m_layer, compression, cache);
  } catch (const Error& error) {
    throw_if_interrupted();
    warn(fmt::format("nothing is taken from the layer {:.12} of {}: {}", m_layer.digest,
                     m_layer.origin.value_or(ImageReference()).str(), error.what()));
    m_offered.clear();
  }
}

std::optional<Layer> find_layer_of_wheels(const Cache& cache, const std::string& inputs,
                                          std::size_t wheels, const LayerOffers& offers) {
  const auto layer = find_layer(cache, inputs, offers);
  return layer && wheels > 1 && layer->parts.empty() ? find_offered(inputs, offers) : layer;
}

}  // namespace stackpin
