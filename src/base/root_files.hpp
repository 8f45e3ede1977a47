#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "binary/library_facts.hpp"
#include "oci/layer.hpp"

namespace stackpin {

/// What is to be kept of a file. A source is its content as pack_source() gives it.
enum class Keep : std::uint8_t { none, name, content, source, library };

/// Some of the files of an image, as its layers leave them, and all its links. Paths are absolute.
class RootFiles {
 public:
  struct Node {
    std::string content;
    std::optional<LibraryFacts> library;
    /// Where a symbolic link points.
    std::string target;
  };

  using Nodes = std::map<std::string, Node>;
  using Chooser = std::function<Keep(const std::string& path)>;

  /// `layers` are tar files, from the bottom up.
  RootFiles(const std::vector<fs::path>& layers, const Chooser& choose, const Cache& cache);

  /// Fetches the layers that the cache lacks.
  static RootFiles of(const std::vector<Layer>& layers, const Chooser& choose, const Cache& cache);

  [[nodiscard]] const Nodes& nodes() const { return m_nodes; }

  /// The top `folder_depth` levels of folders, and the links among them that lead to a folder.
  [[nodiscard]] Folders folders() const;

  /// `path` with every link in it followed.
  [[nodiscard]] std::string resolve(const std::string& path) const;

  /// The file that `path` leads to, or null.
  [[nodiscard]] const Node* find(const std::string& path) const;

  [[nodiscard]] bool has_folder(const std::string& path) const {
    return m_folders.contains(resolve(path));
  }

  /// As resolve(), but empty where `path` leads to no file.
  [[nodiscard]] std::string file_at(const std::string& path) const {
    return find(path) != nullptr ? resolve(path) : "";
  }

 private:
  Nodes m_nodes;
  Folders m_folders;
};

}  // namespace stackpin
