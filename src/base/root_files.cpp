#include "base/root_files.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "archive/tar.hpp"
#include "binary/package_facts.hpp"
#include "binary/python_source.hpp"
#include "oci/folders.hpp"
#include "registry/pull.hpp"
#include "util/characters.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

// Linux's own limit.
constexpr int most_links_in_a_path = 40;

struct LayerChanges {
  RootFiles::Nodes added;
  /// Paths that hide all below them in lower layers: whiteouts, and files that replace folders.
  Strings removed;
  /// Each replaces a file that a lower layer has by its name.
  Strings listed_folders;
  Folders folders;
  /// The folders above its entries, which a tar need not list.
  std::set<std::string> implied;
};

void note_folders(const std::string& path, const TarEntry& entry, LayerChanges& changes) {
  if (entry.type == TarEntry::Type::folder && !entry.path.empty() && entry.path != ".") {
    changes.folders[path] = {
        entry.mode & 07777U,
        {static_cast<std::uint32_t>(entry.owner), static_cast<std::uint32_t>(entry.group)}};
  }
  std::string above = path.substr(0, path.rfind('/'));
  while (!above.empty() && changes.implied.insert(above).second) {
    above.resize(above.rfind('/'));
  }
}

template <typename Map>
void erase_tree(Map& by_path, const std::string& path) {
  by_path.erase(path);
  // '0' is the character after '/'.
  by_path.erase(by_path.lower_bound(path + "/"), by_path.lower_bound(path + "0"));
}

LayerChanges read_layer(const fs::path& file, const RootFiles::Chooser& choose,
                        const Cache& cache) {
  LayerChanges changes;
  StreamScanner scanner(cache.scratch());
  read_tar(file, [&](const TarEntry& entry, const TarContent& content) {
    const fs::path path = "/" + entry.path;
    const std::string name = path.filename();
    note_folders(path, entry, changes);
    if (name.starts_with(".wh.")) {
      const std::string folder = path.string().substr(0, path.string().rfind('/'));
      changes.removed.push_back(name == ".wh..wh..opq" ? folder : folder + "/" + name.substr(4));
      return;
    }
    if (entry.type == TarEntry::Type::folder) {
      changes.listed_folders.push_back(path);
      return;
    }
    changes.removed.push_back(path);
    if (entry.type == TarEntry::Type::symlink) {
      changes.added[path].target = entry.link;
    } else if (entry.type == TarEntry::Type::hardlink && changes.added.contains("/" + entry.link)) {
      changes.added[path] = changes.added["/" + entry.link];
    } else if (const Keep interest = choose(path); interest != Keep::none) {
      RootFiles::Node& node = changes.added[path];
      if (interest == Keep::library && entry.type == TarEntry::Type::file) {
        node.library = scanner.scan(path, content);
      } else if (interest == Keep::source && entry.size <= largest_python_source) {
        content([&](std::string_view piece) { node.content += piece; });
        node.content = pack_source(node.content);
      } else if (interest == Keep::content) {
        node.content = read_whole(entry, content);
      }
    }
  });
  return changes;
}

}  // namespace

RootFiles::RootFiles(const std::vector<fs::path>& layers, const Chooser& choose,
                     const Cache& cache) {
  std::vector<LayerChanges> all(layers.size());
  parallel_for(layers.size(), std::min<std::size_t>(available_processors(), 8),
               [&](std::size_t i) { all[i] = read_layer(layers[i], choose, cache); });
  for (LayerChanges& layer : all) {
    for (const std::string& path : layer.listed_folders) {
      m_nodes.erase(path);
      m_folders.erase(path);
    }
    for (const std::string& path : layer.removed) {
      erase_tree(m_nodes, path);
      erase_tree(m_folders, path);
    }
    layer.folders.merge(m_folders);
    m_folders = std::move(layer.folders);
    for (const std::string& path : layer.implied) {
      m_folders.try_emplace(path, usual_folder(path));
    }
    layer.added.merge(m_nodes);
    m_nodes = std::move(layer.added);
  }
}

RootFiles RootFiles::of(const std::vector<Layer>& layers, const Chooser& choose,
                        const Cache& cache) {
  fetch_layers(layers, cache);
  // What is read is cached under these diff IDs, for builds that trust no registry too.
  for (const Layer& layer : layers) {
    if (layer.is_borrowed) {
      require_diff_id(layer, cache);
    }
  }
  std::vector<fs::path> files;
  std::ranges::transform(layers, std::back_inserter(files),
                         [&](const Layer& layer) { return cache.blob(layer.digest); });
  try {
    return {files, choose, cache};
  } catch (const Error& error) {
    for (const Layer& layer : error.status() == Exit::bad_input ? layers : std::vector<Layer>()) {
      stream_checked(layer, cache, [](std::string_view) {});
    }
    throw;
  }
}

std::string RootFiles::resolve(const std::string& path) const {
  Strings ahead = split_words(path, "/");
  std::ranges::reverse(ahead);
  std::string reached;
  for (int links = 0; !ahead.empty();) {
    const std::string step = std::move(ahead.back());
    ahead.pop_back();
    const std::string next = fmt::format("{}/{}", reached, step);
    const auto node = m_nodes.find(next);
    if (step == "..") {
      reached.resize(reached.empty() ? 0 : reached.rfind('/'));
    } else if (node != m_nodes.end() && !node->second.target.empty() &&
               ++links <= most_links_in_a_path) {
      const Strings steps = split_words(node->second.target, "/");
      ahead.insert(ahead.end(), steps.rbegin(), steps.rend());
      reached.resize(node->second.target.starts_with('/') ? 0 : reached.size());
    } else if (step != ".") {
      reached = next;
    }
  }
  return reached;
}

Folders RootFiles::folders() const {
  // A data set, rather than a place to copy to.
  constexpr std::size_t most_siblings = 256;
  const auto parent_of = [](const std::string& path) { return path.substr(0, path.rfind('/')); };
  const auto fits_a_lock = [](const std::string& path) {
    return is_utf8(path) && printable(path) == path &&
           path.find_first_of("\n\t") == std::string::npos;
  };
  const auto is_listed = [&](const std::string& path) {
    return depth_of(path) <= folder_depth && fits_a_lock(path);
  };
  std::map<std::string, std::size_t> children;
  for (const auto& [path, folder] : m_folders) {
    ++children[parent_of(path)];
  }
  Folders top;
  for (const auto& [path, folder] : m_folders) {
    if (is_listed(path) && (children[parent_of(path)] <= most_siblings || folder != Folder())) {
      top[path] = folder;
    }
  }
  for (const auto& [path, node] : m_nodes) {
    if (!node.target.empty() && is_listed(path) && m_folders.contains(resolve(path)) &&
        fits_a_lock(resolve(path))) {
      top[path] = {.link = resolve(path)};
    }
  }
  return top;
}

const RootFiles::Node* RootFiles::find(const std::string& path) const {
  const auto node = m_nodes.find(resolve(path));
  return node != m_nodes.end() && node->second.target.empty() ? &node->second : nullptr;
}

}  // namespace stackpin
