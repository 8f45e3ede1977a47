#include "image/bundle.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "archive/generated.hpp"
#include "archive/tar.hpp"
#include "base/debian_files.hpp"
#include "formats/lock_json.hpp"
#include "oci/manifest_reader.hpp"
#include "util/background_sink.hpp"
#include "util/console.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

constexpr int bundle_schema = 1;

struct BundledFile {
  std::string sha256;
  fs::path cached;
};

/// By path in the bundle. The lock and the layers alone decide these.
std::map<std::string, BundledFile> files_of(const Bundle& bundle, const Cache& cache) {
  std::map<std::string, BundledFile> files;
  const auto add = [&](const std::string& path, const std::string& sha256, const fs::path& cached) {
    // Two platforms may have different files of one name.
    if (files.try_emplace(path, BundledFile{sha256, cached}).first->second.sha256 != sha256) {
      files[fmt::format("{}.{}", path, sha256)] = {sha256, cached};
    }
  };
  const auto add_download = [&](const std::string& path, const std::string& sha256) {
    add(path, sha256, cache.wheel(sha256));
  };
  for (const Lock& lock : bundle.lock.platforms) {
    for (const LockedPackage& package : lock.packages) {
      add_download("wheels/" + package.file, package.sha256);
    }
    for (const auto& [name, package] : with_files(lock.system)) {
      add_download("debs/" + file_name_of(package), package.sha256);
    }
    for (const CondaPackage& package : lock.conda) {
      add_download(fmt::format("conda/{}/{}", package.subdir, package.file), package.sha256);
    }
    if (const auto& plugin = lock.fabric; plugin.has_value()) {
      add_download("fabric-plugin", plugin->sha256);
    }
  }
  for (const ImageParts& parts : bundle.parts) {
    for (const Layer& layer : parts.layers()) {
      add("layers/" + layer.digest, layer.digest, cache.blob(layer.digest));
    }
  }
  return files;
}

Json layers_to_json(const std::vector<Layer>& layers) {
  Json array = Json::array();
  for (const Layer& layer : layers) {
    array.push_back({{"sha256", layer.digest},
                     {"diff_id", layer.diff_id},
                     {"size", layer.size},
                     {"media_type", layer.media_type},
                     {"description", layer.description},
                     {"inputs", layer.inputs},
                     {"toc", layer.toc}});
  }
  return array;
}

std::vector<Layer> layers_from_json(const Json& json, const char* key) {
  std::vector<Layer> layers;
  for (const Json& entry : array_at(json, key)) {
    layers.push_back({.digest = text_at(entry, "sha256"),
                      .diff_id = text_at(entry, "diff_id"),
                      .size = value_at<std::uint64_t>(entry, "size"),
                      .description = text_at(entry, "description"),
                      .media_type = text_at(entry, "media_type"),
                      .inputs = entry.contains("inputs") ? text_at(entry, "inputs") : "",
                      .toc = entry.contains("toc") ? text_at(entry, "toc") : ""});
    require_valid(is_sha256_hex(layers.back().digest) && is_sha256_hex(layers.back().diff_id),
                  "the hash of a layer is malformed");
  }
  return layers;
}

Json parts_to_json(const ImageParts& parts) {
  const ProjectParts project = parts.project.value_or(ProjectParts());
  Json json = {
      {"base_config", parts.base.config},         {"base", layers_to_json(parts.base.layers)},
      {"conda", layers_to_json(parts.conda)},     {"probe", layers_to_json(parts.probe)},
      {"cluster", layers_to_json(parts.cluster)}, {"copies", layers_to_json(project.copies)},
      {"copies_digest", project.copies_digest}};
  if (project.revision) {
    json["commit"] = project.revision->commit;
    json["uncommitted_changes"] = project.revision->has_uncommitted_changes;
  }
  return json;
}

ImageParts parts_from_json(const Json& json, const Lock& lock) {
  ImageParts parts;
  parts.base.config = text_at(json, "base_config");
  parts.base.layers = layers_from_json(json, "base");
  parts.conda = layers_from_json(json, "conda");
  parts.probe = layers_from_json(json, "probe");
  parts.cluster = layers_from_json(json, "cluster");
  ProjectParts& project = parts.project.emplace();
  project.copies = layers_from_json(json, "copies");
  project.copies_digest = text_at(json, "copies_digest");
  if (json.contains("commit")) {
    project.revision =
        Revision{text_at(json, "commit"), value_at<bool>(json, "uncommitted_changes")};
  }
  const Base& base = parts.base;
  const std::vector<Layer> pinned =
      lock.base ? layers_of_config(base.config) : std::vector<Layer>();
  require_valid(
      (lock.base ? digest_of(base.config) == lock.base->id : base.config.empty()) &&
          !base.layers.empty() &&
          std::ranges::mismatch(pinned, base.layers, {}, &Layer::diff_id, &Layer::diff_id).in1 ==
              pinned.end(),
      "its base is not the one that its lock pins");
  parts.base.is_without_records = !json.at("base").at(0).contains("inputs");
  return parts;
}

Bundle bundle_from_json(const Json& json) {
  if (const int schema = value_at<int>(json, "schema"); schema != bundle_schema) {
    throw Error(Exit::bad_input,
                fmt::format("its schema is {}, and this stackpin reads {}", schema, bundle_schema),
                "upgrade stackpin", Error::Kind::unknown_schema);
  }
  require_valid(text_at(json, "checksum") == checksum_of(json),
                fmt::format("{} has been changed", bundle_listing));
  Bundle bundle = {lock_from_document(json.at("lock"), "its lock")};
  require_valid(!bundle.lock.edited, "its lock has been changed");
  for (const Lock& lock : bundle.lock.platforms) {
    bundle.parts.push_back(
        parts_from_json(json.at("platforms").at(std::string(lock.stack.platform.name)), lock));
  }
  return bundle;
}

/// A file whose hash is wrong never enters the cache.
void import_file(const TarEntry& entry, const TarContent& content, const BundledFile& file,
                 const Cache& cache, Progress& progress) {
  Progress::Item item(progress, entry.path, entry.size);
  PendingFile pending(cache.scratch());
  Sha256 hash;
  content([&](std::string_view piece) {
    hash.update(piece);
    pending.file().write(piece);
    item.advance(piece.size());
  });
  require_valid(hash.hex() == file.sha256,
                fmt::format("{} has been changed\nexpected SHA-256 {}\nfound SHA-256 {}",
                            entry.path, file.sha256, hash.hex()));
  pending.publish(file.cached);
}

Bundle import_bundle(const fs::path& path, const Cache& cache) {
  std::optional<Bundle> bundle;
  // The listing comes first, unless the bundle was unpacked and packed again.
  struct Found : std::exception {};
  try {
    read_tar(path, [&](const TarEntry& entry, const TarContent& content) {
      if (entry.path == bundle_listing) {
        bundle = bundle_from_json(parse_json(read_whole(entry, content)));
        throw Found();
      }
    });
  } catch (const Found&) {  // NOLINT(bugprone-empty-catch)
  }
  if (!bundle) {
    throw Error(Exit::bad_input, fmt::format("it has no {}", bundle_listing));
  }
  std::map<std::string, BundledFile> awaited = files_of(*bundle, cache);
  Progress progress("reading the bundle", fs::file_size(path));
  read_tar(path, [&](const TarEntry& entry, const TarContent& content) {
    if (const auto file = awaited.find(entry.path); file != awaited.end()) {
      import_file(entry, content, file->second, cache, progress);
      awaited.erase(file);
    }
  });
  require_valid(awaited.empty(), awaited.empty() ? "" : "it lacks " + awaited.begin()->first);
  for (const ImageParts& parts : bundle->parts) {
    for (const Layer& layer : parts.layers()) {
      require_valid(has_size(cache.blob(layer.digest), layer.size),
                    fmt::format("layers/{} has another size", layer.digest));
    }
  }
  return *bundle;
}

}  // namespace

std::string write_bundle(const Bundle& bundle, const fs::path& path, const Cache& cache) {
  Json json = {{"schema", bundle_schema}, {"lock", lock_to_document(bundle.lock)}};
  for (std::size_t i = 0; i < bundle.parts.size(); ++i) {
    json["platforms"][std::string(bundle.lock.platforms.at(i).stack.platform.name)] =
        parts_to_json(bundle.parts[i]);
  }
  json["checksum"] = checksum_of(json);

  const std::map<std::string, BundledFile> files = files_of(bundle, cache);
  std::uint64_t total = 0;
  for (const auto& [name, file] : files) {
    total += fs::file_size(file.cached);
  }
  const fs::path destination = fs::weakly_canonical(fs::absolute(path));
  make_folders(destination.parent_path());
  PendingFile pending(destination.parent_path());
  Sha256 whole;
  BackgroundSink hasher([&](std::string_view piece) { whole.update(piece); });
  TarWriter tar([&](std::string_view piece) {
    hasher.write(piece);
    pending.file().write(piece);
  });
  tar.add({std::string(bundle_listing)}, json.dump(2) + "\n");
  Progress progress("writing the bundle", total);
  for (const auto& [name, file] : files) {
    const File source = File::open_to_read(file.cached);
    Progress::Item item(progress, name, source.size());
    Sha256 hash;
    tar.begin({.path = name, .size = source.size()});
    source.stream(0, source.size(), [&](std::string_view piece) {
      hash.update(piece);
      tar.write(piece);
      item.advance(piece.size());
    });
    if (hash.hex() != file.sha256) {
      throw discard_damaged(file.cached, name);
    }
  }
  tar.finish();
  hasher.finish();
  pending.publish(destination);
  return whole.hex();
}

Bundle read_bundle(const fs::path& path, const Cache& cache) {
  if (!fs::is_regular_file(path)) {
    throw Error(Exit::bad_input, path.string() + " is not a file",
                "`stackpin bundle STACK -o FILE` writes a bundle");
  }
  const auto unusable = [&](const std::exception& cause) {
    return Error(Exit::bad_input,
                 fmt::format("{} is not a sound bundle: {}", path.string(), cause_of(cause)),
                 "get another copy, or write it again with `stackpin bundle`");
  };
  try {
    return import_bundle(path, cache);
  } catch (const Json::exception& error) {
    throw unusable(Error(Exit::bad_input, cause_of(error)).at(std::string(bundle_listing)));
  } catch (const Error& error) {
    throw error.status() != Exit::bad_input || error.kind() == Error::Kind::unknown_schema
        ? error.at(path)
        : unusable(error);
  }
}

}  // namespace stackpin
