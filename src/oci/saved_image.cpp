#include "oci/saved_image.hpp"

#include <nlohmann/json.hpp>

#include "archive/tar.hpp"
#include "binary/wheel.hpp"
#include "oci/engine_json.hpp"
#include "util/error.hpp"
#include "util/sha256.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

using Json = nlohmann::json;

Error not_an_image(const std::string& cause) {
  return {Exit::bad_input, cause,
          "give one image, as `docker save` or `stackpin build -o` writes it"};
}

/// An engine saves a registry's whole index, and of its images only those that it pulled.
std::string without_absent_images(const std::string& document, const fs::path& root) {
  Json index = parse_engine_json(document);
  if (!index.contains("manifests")) {
    return document;
  }
  std::erase_if(index["manifests"].get_ref<Json::array_t&>(), [&](const Json& entry) {
    const std::string digest = entry.value("digest", "");
    return !is_digest(digest) || !fs::exists(root / "blobs/sha256" / hex_of(digest));
  });
  return index.dump();
}

}  // namespace

SavedImage::SavedImage(const fs::path& path, const fs::path& scratch, const ImageChoice& choice)
    : m_root(path) {
  try {
    if (!fs::is_directory(path)) {
      m_root = m_unpacked.emplace(scratch).path();
      unpack(path);
    }
    list_layers(choice);
  } catch (const Json::exception&) {
    throw not_an_image("its manifest is malformed").at(path);
  } catch (const Error& error) {
    throw error.status() == Exit::bad_input ? error.at(path) : error;
  }
}

bool SavedImage::looks_like_archive(const fs::path& path) {
  const File file = File::open_to_read(path);
  const std::string start = file.read_at(0, std::min<std::uint64_t>(file.size(), 262));
  return start.starts_with("\x1f\x8b") || start.starts_with("\x28\xb5\x2f\xfd") ||
         (start.size() == 262 && start.ends_with("ustar"));
}

void SavedImage::unpack(const fs::path& archive) {
  read_tar(archive, [&](const TarEntry& entry, const TarContent& content) {
    const fs::path name = safe_relative_path(entry.path);
    if (entry.type == TarEntry::Type::symlink) {
      // Docker saves a layer that occurs twice as a link.
      m_links[name] = (name.parent_path() / entry.link).lexically_normal();
    } else if (entry.type == TarEntry::Type::file) {
      make_folders(m_root / name.parent_path());
      const File file = File::open_to_append(m_root / name);
      content([&](std::string_view piece) { file.write(piece); });
    }
  });
}

fs::path SavedImage::locate(const std::string& name) const {
  fs::path path = m_root / safe_relative_path(m_links.contains(name) ? m_links.at(name) : name);
  if (!fs::is_regular_file(path)) {
    throw not_an_image("it lacks " + name);
  }
  return path;
}

void SavedImage::list_layers(const ImageChoice& choice) {
  const auto blob = [&](const std::string& digest) {
    return locate("blobs/sha256/" + hex_of(digest));
  };
  if (fs::exists(m_root / "index.json") || !fs::exists(m_root / "manifest.json")) {
    const ReadByDigest read = [&](const std::string& digest) {
      std::string content = read_user_bytes(blob(digest), Author::program);
      if (digest_of(content) != digest) {
        throw not_an_image(digest + " is damaged");
      }
      return content;
    };
    const ReadByDigest read_manifest = [&](const std::string& digest) {
      return without_absent_images(read(digest), m_root);
    };
    const std::string index = read_user_bytes(locate("index.json"), Author::program);
    m_base = read_image(index, choice, read_manifest, read);
    const Json::json_pointer source(
        "/manifests/0/annotations/containerd.io~1distribution.source.docker.io");
    m_pulled_from = split_words(parse_engine_json(index).value(source, ""), ",");
    for (const Layer& layer : m_base.layers) {
      m_layers.push_back(blob(layer.digest));
    }
    return;
  }
  const Json images = parse_engine_json(read_user_bytes(locate("manifest.json"), Author::program));
  if (images.size() != 1) {
    throw not_an_image("it holds " + count_of(images.size(), "image"));
  }
  m_base.config = read_user_bytes(locate(images.at(0).at("Config")), Author::program);
  m_base.layers = layers_of_config(m_base.config);
  for (const Json& layer : images.at(0).at("Layers")) {
    m_layers.push_back(locate(layer));
  }
  if (m_layers.size() != m_base.layers.size()) {
    throw not_an_image("its manifest and its configuration list different numbers of layers");
  }
}

}  // namespace stackpin
