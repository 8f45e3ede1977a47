#include "oci/manifest_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "oci/engine_json.hpp"
#include "oci/layer_record.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

using Json = nlohmann::json;

constexpr int deepest_index = 4;
constexpr const char* docker_config = "application/vnd.docker.container.image.v1+json";

Error unusable(const std::string& cause, const std::string& hint = "use another image") {
  return {Exit::bad_input, cause, hint};
}

std::string digest_in(const Json& value) {
  std::string digest = value.get<std::string>();
  if (!is_digest(digest)) {
    throw unusable("it names a part by something other than a SHA-256");
  }
  return digest;
}

std::string platform_of(const Json& holder) {
  try {
    return holder.value("os", "") + "/" + holder.value("architecture", "");
  } catch (const Json::exception&) {
    throw unusable("it names its platform by something other than text");
  }
}

/// What an index says of one of its images.
struct Entry {
  Json digest;
  /// With the variant, unless that runs on every such processor. Empty if it is not given.
  std::string platform;
  std::string tag;
};

bool is_one_of(const std::string& text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

/// Signatures, attestations and indexes for lazy pulling are listed as if they were images.
bool is_an_image(const Json& entry) {
  return is_one_of(entry.value("mediaType", media::manifest),
                   {media::index, media::manifest, media::docker_index, media::docker_manifest}) &&
         is_one_of(entry.value("artifactType", ""), {"", media::config, docker_config}) &&
         entry.value("platform", Json::object()).value("os", "") != "unknown" &&
         !entry.value("annotations", Json::object()).contains("io.containerd.manifest.subject");
}

Entry describe(const Json& entry) {
  const Json platform = entry.value("platform", Json::object());
  const std::string variant = platform.value("variant", "");
  const bool is_baseline = platform.value("architecture", "") == "arm64"
                               ? is_one_of(variant, {"", "8", "v8", "v8.0"})
                               : is_one_of(variant, {"", "v1"});
  const std::string name = platform_of(platform) + (is_baseline ? "" : "/" + variant);
  return {
      entry.at("digest"), platform.empty() ? "" : name,
      entry.value("annotations", Json::object()).value("org.opencontainers.image.ref.name", "")};
}

std::vector<Entry> images_in(const Json& index, const ImageChoice& choice) {
  std::vector<Entry> entries;
  for (const Json& listed : index.at("manifests")) {
    if (!is_an_image(listed)) {
      continue;
    }
    if (Entry entry = describe(listed); choice.tag.empty() || entry.tag == choice.tag) {
      entries.push_back(std::move(entry));
    }
  }
  return entries;
}

std::size_t count_distinct(const std::vector<Entry>& entries) {
  std::set<std::string> digests;
  for (const Entry& entry : entries) {
    digests.insert(entry.digest.get<std::string>());
  }
  return digests.size();
}

std::string choose_entry(const Json& index, const ImageChoice& choice) {
  std::vector<Entry> entries = images_in(index, choice);
  if (entries.empty()) {
    throw unusable(choice.tag.empty() ? "it holds no image" : "it has no tag " + choice.tag);
  }
  Strings platforms;
  std::ranges::transform(entries, std::back_inserter(platforms), &Entry::platform);
  if (count_distinct(entries) > 1) {
    std::erase_if(entries, [&](const Entry& entry) {
      return !entry.platform.empty() && entry.platform != choice.platform.name;
    });
  }
  if (entries.empty()) {
    throw unusable(fmt::format("it has no image for {}, only for {}", choice.platform.name,
                               join_some(platforms, 8)));
  }
  // One image may come in several forms, such as gzip and zstd, and the first is then meant.
  const auto first = std::ranges::find(entries, choice.platform.name, &Entry::platform);
  if (first != entries.end() &&
      std::ranges::all_of(entries, [](const Entry& entry) { return entry.tag.empty(); })) {
    return digest_in(first->digest);
  }
  if (count_distinct(entries) > 1) {
    throw unusable("it holds " + count_of(count_distinct(entries), "image"),
                   "choose one of a layout's by its tag: oci:DIR:TAG");
  }
  return digest_in(entries[0].digest);
}

std::string layer_type(const std::string& declared) {
  if (declared == media::docker_layer) {
    return media::gzip_layer;
  }
  if (declared == "application/vnd.docker.image.rootfs.diff.tar") {
    return media::plain_layer;
  }
  if (declared == "application/vnd.docker.image.rootfs.diff.tar.zstd") {
    return media::zstd_layer;
  }
  if (declared != media::gzip_layer && declared != media::zstd_layer &&
      declared != media::plain_layer) {
    throw unusable("it has a layer of the type " + declared);
  }
  return declared;
}

/// An image is not refused for what is only a record.
void read_records(const Json& manifest, bool to_borrow, Base& base) {
  try {
    Strings descriptions;
    for (const Json& entry : parse_engine_json(base.config).value("history", Json::array())) {
      if (const std::string text = entry.value("created_by", "");
          !entry.value("empty_layer", false)) {
        descriptions.push_back(text.starts_with(history_prefix) ? text.substr(history_prefix.size())
                                                                : "");
      }
    }
    descriptions.resize(base.layers.size());
    for (std::size_t i = 0; i < base.layers.size(); ++i) {
      const Annotations annotations = manifest["layers"][i].value("annotations", Annotations());
      read_annotations(annotations, base.layers[i]);
      if (to_borrow) {
        borrow_if_sealed(annotations, descriptions[i], base.layers[i]);
      }
    }
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

std::vector<Layer> layers_of_config(const std::string& config) {
  try {
    std::vector<Layer> layers;
    const Json json = parse_engine_json(config);
    for (const Json& diff_id : json.at("rootfs").at("diff_ids")) {
      layers.push_back({.diff_id = hex_of(digest_in(diff_id)), .description = "the base"});
    }
    return layers;
  } catch (const Json::exception&) {
    throw unusable("its configuration is not that of an image");
  }
}

Base read_image(std::string document, const ImageChoice& choice, const ReadByDigest& read_manifest,
                const ReadByDigest& read_blob) {
  try {
    Json json = parse_engine_json(document);
    for (int depth = 0; depth < deepest_index && json.contains("manifests"); ++depth) {
      document = read_manifest(choose_entry(json, {choice.platform, depth == 0 ? choice.tag : ""}));
      json = parse_engine_json(document);
    }
    if (json.value("schemaVersion", 0) == 1) {
      throw unusable("its manifest has Docker's schema 1, which engines no longer pull");
    }
    // A configuration with no type of its own is judged by its content.
    if (const std::string type = json.at("config").value("mediaType", media::config);
        !is_one_of(type, {media::config, docker_config, "application/octet-stream"})) {
      throw unusable("it is not an image, but an artifact of the type " +
                     json.value("artifactType", type));
    }
    Base base = {.config = read_blob(digest_in(json.at("config").at("digest"))),
                 .digest = digest_of(document)};
    base.layers = layers_of_config(base.config);
    if (base.layers.size() != json.at("layers").size()) {
      throw unusable("its manifest and its configuration list different numbers of layers");
    }
    for (std::size_t i = 0; i < base.layers.size(); ++i) {
      const Json& entry = json["layers"][i];
      base.layers[i].digest = hex_of(digest_in(entry.at("digest")));
      base.layers[i].size = entry.at("size");
      base.layers[i].media_type = layer_type(entry.at("mediaType"));
    }
    read_records(json, choice.to_borrow, base);
    return base;
  } catch (const Json::exception&) {
    throw unusable("its manifest is malformed");
  }
}

Strings platforms_in_index(const std::string& document) {
  try {
    const Json json = parse_engine_json(document);
    std::set<std::string> platforms;
    for (const Json& entry : json.value("manifests", Json::array())) {
      if (is_an_image(entry) && entry.contains("platform")) {
        platforms.insert(platform_of(entry["platform"]));
      }
    }
    return {platforms.begin(), platforms.end()};
  } catch (const Json::exception&) {
    throw unusable("its index is malformed");
  }
}

std::string platform_name(const Base& base) {
  return base.config.empty() ? "" : platform_of(parse_engine_json(base.config));
}

void require_platform(const Base& base, const Platform& platform) {
  const std::string found = platform_name(base);
  if (found != platform.name) {
    throw unusable(
        fmt::format("it is an image for {}, and the stack is for {}", found, platform.name),
        "change `platform` in the stack file, or use another base");
  }
}

}  // namespace stackpin
