#include "layers/layer_paths.hpp"

#include <fmt/core.h>

#include <map>

#include <algorithm>
#include "archive/tar.hpp"

namespace stackpin {
namespace {

std::string paths_key(const Layer& layer) {
  return "paths of layer 1\n" + layer.digest;
}

/// As FileTree::paths() gives them. A layer that 0.1.0 cached has no such record.
Strings paths_in(const Layer& layer, const Cache& cache) {
  auto text = cache.read_record(paths_key(layer));
  if (!text) {
    text.emplace();
    stream_checked(layer, cache, [](std::string_view) {});
    read_tar(cache.blob(layer.digest), [&](const TarEntry& entry, const TarContent&) {
      *text += "/" + entry.path + (entry.type == TarEntry::Type::folder ? "/" : "") + '\0';
    });
    cache.write_record(paths_key(layer), *text);
  }
  return split_words(*text, std::string_view("\0", 1));
}

}  // namespace

void remember_paths(const Layer& layer, const FileTree& tree, const Cache& cache) {
  cache.write_record(paths_key(layer), tree.paths());
}

void require_files_apart_from_folders(const std::vector<Layer>& layers, const Cache& cache) {
  std::string inputs = "layers that fit together 1";
  for (const Layer& layer : layers) {
    inputs += "\n" + layer.digest;
  }
  if (cache.read_record(inputs)) {
    return;
  }
  std::map<std::string, const Layer*> owners;
  for (const Layer& layer : layers) {
    for (std::string& path : paths_in(layer, cache)) {
      owners.emplace(std::move(path), &layer);
    }
  }
  for (const auto& [path, layer] : owners) {
    if (const auto folder = owners.find(path + "/"); folder != owners.end()) {
      throw Error(Exit::bad_input,
                  fmt::format("{} would be both a file, from {}, and a folder, from {}", path,
                              join_some(split_words(layer->description), 3),
                              join_some(split_words(folder->second->description), 3)),
                  "leave out one of the two packages, or use another version of it");
    }
  }
  cache.write_record(inputs, "");
}

bool has_folder_in(const Layer& layer, const std::string& parent, const Cache& cache) {
  const std::string start = parent + "/";
  return std::ranges::any_of(paths_in(layer, cache), [&](const std::string& path) {
    return path.starts_with(start) && path.ends_with('/') && path != start;
  });
}

}  // namespace stackpin
