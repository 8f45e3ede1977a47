#pragma once

#include <cstdint>
#include <string>

#include "oci/layer.hpp"

namespace stackpin {

enum class LayerFormat : std::uint8_t { gzip, zstd, estargz };

/// As --compression spells it.
LayerFormat parse_layer_format(const std::string& text);

/// Differs whenever the same tar would give other bytes.
std::string name_of(LayerFormat format);

/// One of our layers in that format. Each is converted once, and cached.
Layer in_format(const Layer& layer, LayerFormat format, const Cache& cache);

}  // namespace stackpin
