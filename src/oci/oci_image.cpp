#include "oci/oci_image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/paths.hpp"
#include "oci/engine_json.hpp"
#include "oci/layer_record.hpp"
#include "util/date.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

using Json = nlohmann::json;

std::string creation_time() {
  constexpr std::uint64_t year_10000 = 253'402'300'800;
  const std::string chosen =
      get_env("SOURCE_DATE_EPOCH").value_or(std::to_string(paths::file_time));
  const auto seconds = parse_unsigned(chosen);
  if (!seconds || *seconds >= year_10000) {
    throw Error(Exit::bad_input,
                fmt::format("SOURCE_DATE_EPOCH is '{}', which is not a time", chosen),
                "set it to seconds since 1970, or unset it");
  }
  return format_time(static_cast<std::time_t>(*seconds));
}

Json config_of(const Base& base) {
  Json config = base.config.empty() ? Json::object() : Json::parse(base.config);
  if (!config["config"].is_object()) {
    config["config"] = Json::object();
  }
  const Json variables = config["config"].value("Env", Json());
  const Json labels = config["config"].value("Labels", Json());
  const Json history = config.value("history", Json());
  if (!std::ranges::all_of(variables, std::mem_fn(&Json::is_string)) ||
      !std::ranges::all_of(history, std::mem_fn(&Json::is_object)) ||
      (!labels.is_null() && !labels.is_object())) {
    throw Error(Exit::bad_input, "the base's configuration has a malformed Env, Labels or history",
                "use another image");
  }
  return config;
}

std::map<std::string, std::string> variables_of(const Base& base) {
  std::map<std::string, std::string> values = {
      {"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}};
  Json config = config_of(base);
  for (const std::string entry : config["config"]["Env"]) {
    const std::size_t mark = std::min(entry.find('='), entry.size());
    values[entry.substr(0, mark)] = entry.substr(std::min(mark + 1, entry.size()));
  }
  return values;
}

Strings environment_entries(const Base& base, const std::vector<ImageVariable>& variables) {
  std::map<std::string, std::string> values = variables_of(base);
  for (const ImageVariable& variable : variables) {
    std::string& value = values[variable.name];
    value = variable.prepends && !value.empty() ? fmt::format("{}:{}", variable.value, value)
                                                : variable.value;
  }
  Strings entries;
  for (const auto& [name, value] : values) {
    entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

void apply_settings(const Base& base, const Stack& stack, Json& settings) {
  const ImageSettings& image = stack.image;
  settings["Labels"]["org.opencontainers.image.title"] = stack.name;
  for (const auto& [name, value] : image.labels) {
    settings["Labels"][name] = value;
  }
  if (image.workdir) {
    settings["WorkingDir"] = *image.workdir;
  }
  if (image.user) {
    settings["User"] = *image.user;
  }
  if (image.entrypoint) {
    settings["Entrypoint"] = *image.entrypoint;
  }
  if (const auto command = default_command(image, has_entrypoint(base) || stack.parent_image())) {
    settings["Cmd"] = *command;
  }
  // These are of the container in which the base was built, or of builds that we are not.
  for (const char* key : {"Image", "Hostname", "ArgsEscaped", "OnBuild"}) {
    settings.erase(key);
  }
}

/// The base's own, if it has an entry for each of its layers. Tools pair the two by position.
Json inherited_history(Json& config) {
  const Json history = config["history"].is_array() ? config["history"] : Json::array();
  const auto with_layers = std::ranges::count_if(
      history, [](const Json& entry) { return entry.value("empty_layer", Json()) != true; });
  return std::cmp_equal(with_layers, config["rootfs"]["diff_ids"].size()) ? history : Json::array();
}

}  // namespace

std::size_t Base::foreign_layers() const {
  return config_of(*this)["rootfs"]["diff_ids"].size();
}

std::uint64_t Image::size() const {
  std::uint64_t total = 0;
  for (const Layer& layer : layers) {
    total += layer.size;
  }
  return total;
}

std::string ImageSet::document() const {
  if (images.size() == 1) {
    return images[0].manifest;
  }
  Json index = {{"schemaVersion", 2}, {"mediaType", media::index}};
  for (const Image& image : images) {
    Json& entry = index["manifests"].emplace_back(descriptor_of(media::manifest, image.manifest));
    entry["platform"] = {{"architecture", image.platform.arch}, {"os", "linux"}};
  }
  return index.dump();
}

const char* ImageSet::media_type() const {
  return images.size() == 1 ? media::manifest : media::index;
}

std::string ImageSet::digest() const {
  return digest_of(document());
}

std::vector<Layer> ImageSet::layers() const {
  std::vector<Layer> all;
  for (const Image& image : images) {
    std::ranges::copy_if(image.layers, std::back_inserter(all), [&](const Layer& layer) {
      return std::ranges::find(all, layer.digest, &Layer::digest) == all.end();
    });
  }
  return all;
}

const Image& ImageSet::native() const {
  const auto found = std::ranges::find(images, native_platform, &Image::platform);
  return found != images.end() ? *found : images.at(0);
}

Image make_image(const Base& base, const std::vector<Layer>& layers, const Stack& stack,
                 const std::vector<ImageVariable>& variables) {
  const std::string created = creation_time();
  Json inherited = config_of(base);
  Json config = {{"architecture", stack.platform.arch},
                 {"os", "linux"},
                 {"created", created},
                 {"config", inherited["config"]},
                 {"history", inherited_history(inherited)},
                 {"rootfs", {{"type", "layers"}}}};
  if (inherited["variant"].is_string()) {
    config["variant"] = inherited["variant"];
  }
  config["config"]["Env"] = environment_entries(base, variables);
  apply_settings(base, stack, config["config"]);

  Image image = {stack.platform, base.layers};
  image.layers.insert(image.layers.end(), layers.begin(), layers.end());
  const std::size_t foreign = base.foreign_layers();
  const std::size_t described = config["history"].empty() ? 0 : foreign;
  Json manifest = {{"schemaVersion", 2}, {"mediaType", media::manifest}};
  for (const Layer& layer : image.layers) {
    if (manifest["layers"].size() >= described) {
      config["history"].push_back(
          {{"created", created}, {"created_by", std::string(history_prefix) + layer.description}});
    }
    config["rootfs"]["diff_ids"].push_back("sha256:" + layer.diff_id);
    manifest["layers"].push_back({{"mediaType", layer.media_type},
                                  {"digest", "sha256:" + layer.digest},
                                  {"size", layer.size}});
    Layer recorded = layer;
    recorded.inputs = base.is_without_records ? "" : layer.inputs;
    if (const Annotations annotations =
            annotations_of(recorded, manifest["layers"].size() > foreign);
        !annotations.empty()) {
      manifest["layers"].back()["annotations"] = annotations;
    }
  }
  image.config = config.dump();
  manifest["config"] = descriptor_of(media::config, image.config);
  image.manifest = manifest.dump();
  return image;
}

std::string variable_of(const Base& base, const std::string& name) {
  return variables_of(base)[name];
}

std::string user_of(const Base& base) {
  const Json user = config_of(base)["config"]["User"];
  return user.is_string() ? user.get<std::string>() : "";
}

bool has_entrypoint(const Base& base) {
  const Json words = config_of(base)["config"]["Entrypoint"];
  return !words.empty() && words != Json::array({""});
}

}  // namespace stackpin
