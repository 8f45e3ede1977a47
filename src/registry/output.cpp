#include "registry/output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "archive/tar.hpp"
#include "oci/engine_json.hpp"
#include "registry/pull.hpp"
#include "util/console.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "util/parallel.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

using Json = nlohmann::json;

constexpr const char* layout_marker = R"({"imageLayoutVersion":"1.0.0"})";
constexpr const char* tag_annotation = "org.opencontainers.image.ref.name";
constexpr const char* name_annotation = "io.containerd.image.name";

std::string blob_path(const std::string& sha256) {
  return "blobs/sha256/" + sha256;
}

/// The index of a layout that holds `others` and, under `names`, this image.
std::string index_json(const ImageSet& set, const ImageNames& names, const Json& others) {
  const auto annotation = [](const Json& entry, const char* key) {
    return entry.value("annotations", Json::object()).value(key, "");
  };
  Json manifests = others;
  for (const ImageReference& name : names) {
    std::erase_if(manifests.get_ref<Json::array_t&>(), [&](const Json& other) {
      return annotation(other, name_annotation) == name.qualified();
    });
    // Tools pick an image by this, so it is the whole name where another image has the tag.
    const bool is_taken = std::ranges::any_of(manifests, [&](const Json& other) {
      return annotation(other, tag_annotation) == name.tag;
    });
    Json& entry = manifests.emplace_back(Json{{"mediaType", set.media_type()},
                                              {"digest", set.digest()},
                                              {"size", set.document().size()},
                                              {"annotations",
                                               {{tag_annotation, is_taken ? name.str() : name.tag},
                                                {name_annotation, name.qualified()}}}});
    if (set.images.size() == 1) {
      entry["platform"] = {{"architecture", set.images[0].platform.arch}, {"os", "linux"}};
    }
  }
  return Json{{"schemaVersion", 2}, {"mediaType", media::index}, {"manifests", manifests}}.dump();
}

std::string docker_manifest_json(const Image& image, const ImageNames& names) {
  Json entry = {{"Config", blob_path(sha256_hex(image.config))}};
  for (const ImageReference& name : names) {
    entry["RepoTags"].push_back(name.str());
  }
  for (const Layer& layer : image.layers) {
    entry["Layers"].push_back(blob_path(layer.digest));
  }
  return Json::array({entry}).dump();
}

std::set<std::string> documents_of(const ImageSet& set) {
  std::set<std::string> documents = {set.document()};
  for (const Image& image : set.images) {
    documents.insert({image.config, image.manifest});
  }
  return documents;
}

bool is_layout_or_empty(const fs::path& folder) {
  // Another build may be writing the layout's first file.
  return std::all_of(fs::directory_iterator(folder), {},
                     [](const fs::directory_entry& entry) {
                       return entry.path().filename().string().starts_with(".stackpin-");
                     }) ||
         fs::exists(folder / "oci-layout");
}

/// One that is there already stays only if it still has its hash.
void write_blobs(const std::vector<Layer>& layers, const Cache& cache, const fs::path& folder) {
  std::vector<Layer> absent = layers;
  std::erase_if(absent,
                [&](const Layer& layer) { return fs::exists(folder / blob_path(layer.digest)); });
  // All at once, which is faster than one by one below.
  fetch_layers(absent, cache);
  parallel_for(layers.size(), available_processors(), [&](std::size_t i) {
    const fs::path cached = cache.blob(layers[i].digest);
    const fs::path blob = folder / blob_path(layers[i].digest);
    if (!is_sound_copy(cached, blob)) {
      fetch_layers({layers[i]}, cache);
      copy_from_cache(cached, blob, "the layer of " + layers[i].description, layers[i].is_fresh);
    }
  });
}

void write_layout(const ImageSet& set, const ImageNames& names, const Cache& cache,
                  const fs::path& folder) {
  make_folders(folder);
  // Builds that share a layout take turns at its index.
  const File turn = File::open_to_read(folder);
  turn.lock();
  const fs::path index_path = folder / "index.json";
  std::string index;
  try {
    index = index_json(
        set, names,
        fs::exists(index_path)
            ? parse_engine_json(read_user_bytes(index_path, Author::program)).at("manifests")
            : Json::array());
  } catch (const Json::exception&) {
    throw Error(Exit::bad_input, index_path.string() + " is not the index of an OCI layout",
                "remove the folder, or choose another");
  }
  write_file(folder / "oci-layout", layout_marker);
  make_folders(folder / blob_path(""));
  write_blobs(set.layers(), cache, folder);
  for (const std::string& document : documents_of(set)) {
    write_file(folder / blob_path(sha256_hex(document)), document);
  }
  // Last, so that the index never names what is not there.
  write_file(index_path, index);
}

/// Streams one tar that is both an OCI layout and what `docker save` writes, so that Docker and
/// Podman load it. Docker's form holds one platform. The lowest `left_out` layers are empty files,
/// for an engine that has them and so will not look.
void write_archive(const ImageSet& set, const ImageNames& names, std::size_t left_out,
                   const Cache& cache, const File& destination) {
  std::vector<Layer> layers = set.layers();
  std::set<std::string> placeholders;
  if (left_out > 0) {
    const std::vector<Layer>& all = set.native().layers;
    std::erase_if(layers, [&](const Layer& layer) {
      const auto sent = all.begin() + static_cast<std::ptrdiff_t>(left_out);
      return std::ranges::find(sent, all.end(), layer.digest, &Layer::digest) == all.end() &&
             placeholders.insert(layer.digest).second;
    });
  }
  fetch_layers(layers, cache);
  TarWriter tar([&](std::string_view piece) { destination.write(piece); });
  if (left_out == 0) {
    tar.add({"oci-layout"}, layout_marker);
    tar.add({"index.json"}, index_json(set, names, Json::array()));
  }
  tar.add({"manifest.json"}, docker_manifest_json(set.native(), names));
  for (const char* folder : {"blobs", "blobs/sha256"}) {
    tar.begin({.path = folder, .type = TarEntry::Type::folder, .mode = 0755});
  }
  for (const std::string& document : documents_of(set)) {
    tar.add({blob_path(sha256_hex(document))}, document);
  }
  for (const std::string& digest : placeholders) {
    tar.add({blob_path(digest)}, "");
  }
  Progress progress("writing the image", Image{.layers = layers}.size());
  for (const Layer& layer : layers) {
    Progress::Item item(progress, layer.description, layer.size);
    tar.begin({.path = blob_path(layer.digest), .size = layer.size});
    stream_checked(layer, cache, [&](std::string_view piece) {
      tar.write(piece);
      item.advance(piece.size());
    });
  }
  tar.finish();
}

std::string loaded_key(const std::string& id) {
  return "loaded image 1\n" + id;
}

std::size_t count_layers_in(const Engine& engine, const Image& image) {
  std::ptrdiff_t most = 0;
  for (const Strings& chain : engine.layer_chains()) {
    const auto differs = std::ranges::mismatch(chain, image.layers, {}, hex_of, &Layer::diff_id);
    most = std::max(most, differs.in1 - chain.begin());
  }
  return static_cast<std::size_t>(most);
}

/// An engine can end a load well, and still keep an older image under a name.
void require_loaded(const Engine& engine, const Image& image, const ImageNames& names) {
  for (const ImageReference& name : names) {
    if (!std::ranges::equal(engine.layers_of(name.str()), image.layers, {}, hex_of,
                            &Layer::diff_id)) {
      throw Error(
          Exit::undetermined,
          fmt::format("{} took the image, but does not give it back as {}", engine.name(),
                      name.str()),
          fmt::format("remove any other image of that name with `{} rmi {}`, and load again",
                      engine.name(), name.str()));
    }
  }
}

}  // namespace

Output Output::parse(std::string_view text) {
  const bool is_layout = text.starts_with("oci:");
  if ((!is_layout && !text.starts_with("tar:")) || text.size() == 4 || text.substr(4) == "-") {
    throw Error(Exit::bad_input, fmt::format("'{}' is not an output", text),
                "write oci:DIR for an OCI layout, or tar:FILE for an archive");
  }
  const fs::path path = expand_home(text.substr(4));
  if (std::error_code cause; !fs::exists(path, cause) && cause) {
    throw Error(Exit::bad_input, fmt::format("cannot write {}: {}", path.string(), cause.message()),
                "choose another place for the image");
  }
  const bool can_take_image =
      is_layout ? fs::is_directory(path) && is_layout_or_empty(path) : fs::is_regular_file(path);
  if (!can_take_image && (fs::exists(path) || (!is_layout && !path.has_filename()))) {
    throw Error(Exit::bad_input,
                fmt::format("{} is not {}", path.string(),
                            is_layout ? "an OCI layout or an empty folder" : "a plain file"),
                "choose another place for the image");
  }
  return {is_layout ? Format::oci : Format::tar, path};
}

void Output::write(const ImageSet& set, const ImageNames& names, const Cache& cache) const {
  if (format == Format::oci) {
    write_layout(set, names, cache, path);
    return;
  }
  const fs::path destination = fs::weakly_canonical(path);
  make_folders(destination.parent_path());
  PendingFile pending(destination.parent_path());
  write_archive(set, names, 0, cache, pending.file());
  pending.publish(destination);
}

std::uint64_t load_image(const Engine& engine, const Image& image, const ImageNames& names,
                         const Cache& cache) {
  const auto load = [&](std::size_t left_out) {
    const Image sent = {.layers = {image.layers.begin() + static_cast<std::ptrdiff_t>(left_out),
                                   image.layers.end()}};
    fetch_layers(sent.layers, cache);
    say(fmt::format("loading {} ({}) into {}", count_of(sent.layers.size(), "layer"),
                    human_size(sent.size()), engine.name()));
    engine.load([&](const File& pipe) { write_archive({{image}}, names, left_out, cache, pipe); });
    require_loaded(engine, image, names);
    cache.write_record(loaded_key(digest_of(image.config)), digest_of(image.manifest));
    return sent.size();
  };
  if (const std::size_t present = count_layers_in(engine, image); present > 0) {
    try {
      return load(present);
    } catch (const Error& error) {
      throw_if_interrupted();
      const bool lost_a_layer = std::ranges::any_of(image.layers, [&](const Layer& layer) {
        return !layer.origin && !has_size(cache.blob(layer.digest), layer.size);
      });
      if (lost_a_layer) {
        throw error.with_hint("a damaged layer has left the cache; run the command again");
      }
      say(fmt::format("{} did not take the new layers alone", engine.name()));
    }
  }
  return load(0);
}

std::string digest_of_loaded(const std::string& id, const Cache& cache) {
  return cache.read_record(loaded_key(id)).value_or("");
}

TemporaryImage::TemporaryImage(const Engine& engine)
    : m_engine(engine), m_name("localhost/stackpin-temporary:" + unique_suffix()) {}

TemporaryImage::TemporaryImage(const Engine& engine, const Image& image, const Cache& cache)
    : TemporaryImage(engine) {
  load_image(engine, image, {ImageReference::parse(m_name)}, cache);
}

TemporaryImage::~TemporaryImage() {
  try {
    m_engine.remove_image(m_name);
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

}  // namespace stackpin
