#include "oci/layer_list.hpp"

#include <nlohmann/json.hpp>

namespace stackpin {

std::string layers_as_json(const ImageSet& set) {
  using Json = nlohmann::ordered_json;
  Json layers = Json::array();
  for (const Image& image : set.images) {
    for (const Layer& layer : image.layers) {
      layers.push_back({{"platform", image.platform.name},
                        {"digest", "sha256:" + layer.digest},
                        {"size", layer.size},
                        {"description", layer.description}});
    }
  }
  return layers.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stackpin
