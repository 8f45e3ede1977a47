#pragma once

#include <map>
#include <optional>
#include <vector>

#include "oci/manifest_reader.hpp"
#include "util/temporary.hpp"

namespace stackpin {

/// Anyone's image on disk: an OCI layout, or a tar of one or from `docker save`.
class SavedImage {
 public:
  /// An archive is unpacked below `scratch`, for as long as this lives.
  SavedImage(const fs::path& path, const fs::path& scratch, const ImageChoice& choice = {});

  /// Its configuration, and its layers' diff IDs.
  [[nodiscard]] const Base& base() const { return m_base; }

  /// Tar files, compressed or not, from the bottom up.
  [[nodiscard]] const std::vector<fs::path>& layers() const { return m_layers; }

  /// The repositories of Docker Hub that containerd pulled it from, such as library/python.
  [[nodiscard]] const Strings& pulled_from() const { return m_pulled_from; }

  /// Whether a file starts as a tar or a compressed one does.
  static bool looks_like_archive(const fs::path& path);

 private:
  void unpack(const fs::path& archive);
  [[nodiscard]] fs::path locate(const std::string& name) const;
  void list_layers(const ImageChoice& choice);

  std::optional<TemporaryFolder> m_unpacked;
  fs::path m_root;
  std::map<std::string, std::string> m_links;
  std::vector<fs::path> m_layers;
  Base m_base;
  Strings m_pulled_from;
};

}  // namespace stackpin
