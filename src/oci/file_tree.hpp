#pragma once

#include <map>
#include <string>

#include <set>
#include "oci/layer_writer.hpp"
#include "util/error.hpp"

namespace stackpin {

/// What a layer will hold, gathered first so that it is written sorted, with each path once and
/// every folder before its content. Paths are absolute. A later file replaces an earlier one.
class FileTree {
 public:
  void add_folder(const std::string& path);
  void add_file(const std::string& path, std::string content, bool executable = false);
  void add_link(const std::string& path, std::string target);

  /// A file of this machine, which is read when the tree is written.
  void add_local_file(const std::string& path, fs::path source, bool executable);

  /// Makes a folder hide all that lower layers have in it.
  void add_opaque_folder(const std::string& path);

  /// Deletes what lower layers have at that path.
  void add_whiteout(const fs::path& path);

  void set_owner(const std::string& path, const Owner& owner);

  /// Gives each folder that is among `folders` the owner and mode that it has there.
  void restate_folders(const Folders& folders);

  /// `zip` must outlive the tree.
  void add_member(const std::string& path, const ZipArchive& zip, const ZipMember& member,
                  bool executable);

  /// Its bytes must outlive the tree.
  void add_deflated(const std::string& path, const Deflated& file, bool executable);

  /// All that is added from now on is one wheel's, whose layer alone would have these inputs.
  /// With `is_compressed_here`, equal files of two parts also have equal compressed bytes.
  void begin_part(const std::string& inputs, bool is_compressed_here = false);

  /// For Layer::parts. It leaves out a part of which a later one replaced a file.
  [[nodiscard]] std::string parts() const;

  /// Each path and then a NUL, with a slash before that for a folder.
  [[nodiscard]] std::string paths() const;

  /// Told of an error in reading an archive, so that it can say whose it is. It throws.
  using OnBadArchive = std::function<void(const ZipArchive&, const Error&)>;

  void write(LayerWriter& writer, const std::function<void(std::uint64_t)>& on_progress = {},
             const OnBadArchive& on_bad_archive = {}) const;

  /// Writes it into the cache, as one gzip member.
  [[nodiscard]] Layer to_layer(std::string description, const Cache& cache) const;

 private:
  struct Node {
    TarEntry::Type type = TarEntry::Type::file;
    bool executable = true;
    /// A file's bytes, or a link's target.
    std::string content;
    const ZipArchive* zip = nullptr;
    const ZipMember* member = nullptr;
    fs::path source;
    Owner owner;
    std::optional<unsigned> mode;
    std::optional<Deflated> deflated;
    /// Those that gave it, or something in it.
    std::vector<std::size_t> parts;

    [[nodiscard]] std::pair<std::uint64_t, std::uint32_t> size_and_crc() const;
  };

  void add(const std::string& path, Node node);
  void note_part(std::string path);

  std::map<std::string, Node> m_nodes;
  Strings m_parts;
  bool m_is_compressed_here = false;
  std::set<std::size_t> m_spoiled_parts;
};

}  // namespace stackpin
