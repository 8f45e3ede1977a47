#include "oci/engine_json.hpp"

#include <nlohmann/json.hpp>
#include "util/json_reader.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

using Json = nlohmann::json;

void drop_nulls(Json& json) {
  if (json.is_object()) {
    std::erase_if(json.get_ref<Json::object_t&>(),
                  [](const auto& member) { return member.second.is_null(); });
  }
  if (json.is_structured()) {
    for (Json& child : json) {
      drop_nulls(child);
    }
  }
}

}  // namespace

Json parse_engine_json(std::string_view text) {
  Json json = parse_json<Json>(text);
  drop_nulls(json);
  return json;
}

nlohmann::json descriptor_of(std::string_view media_type, std::string_view content) {
  return {{"mediaType", media_type}, {"digest", digest_of(content)}, {"size", content.size()}};
}

}  // namespace stackpin
