#include <algorithm>

#include "formats/json.hpp"
#include "python/requirement.hpp"
#include "util/json_reader.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

/// These go into layers and Dockerfiles as they are.
std::string path_at(const Json& json, const char* key) {
  std::string path = text_at(json, key);
  require_valid(is_word(path, "/._-+") && parse_image_path(path) == path,
                "a path in the parent image is malformed");
  return path;
}

ImageEnvironment environment_from_json(const Json& json) {
  ImageEnvironment environment = {.python = path_at(json, "python"),
                                  .site_packages = path_at(json, "site_packages"),
                                  .replaced = value_at<PackageVersions>(json, "replaced"),
                                  .removed = array_at(json, "removed")};
  for (const Json& package : array_at(json, "installed")) {
    environment.installed.push_back({.name = text_at(package, "name"),
                                     .version = text_at(package, "version"),
                                     .facts = facts_from_json(package.at("facts"))});
  }
  for (const std::string& path : environment.removed) {
    require_valid(
        path.starts_with('/') && !path.ends_with('/') && fs::path(path).lexically_normal() == path,
        "a path to remove from the parent image is malformed");
  }
  return environment;
}

}  // namespace

Json parent_to_json(const Parent& parent) {
  if (!parent.environment) {
    return {{"pins", parent.pins}, {"generations", parent.generations}};
  }
  const ImageEnvironment& environment = *parent.environment;
  Json installed = Json::array();
  for (const LockedPackage& package : environment.installed) {
    installed.push_back({{"name", package.name},
                         {"version", package.version},
                         {"facts", facts_to_json(package.facts.value_or(WheelFacts()))}});
  }
  return {{"python", environment.python},
          {"site_packages", environment.site_packages},
          {"installed", installed},
          {"replaced", environment.replaced},
          {"removed", environment.removed}};
}

Parent parent_from_json(const Json& json) {
  if (json.contains("site_packages")) {
    return {.environment = environment_from_json(json)};
  }
  return {text_at(json, "pins"), value_at<std::vector<Strings>>(json, "generations")};
}

}  // namespace stackpin
