#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "util/file.hpp"

namespace stackpin {

struct ZipMember {
  std::string name;
  /// Otherwise it is stored.
  bool deflated = false;
  bool executable = false;
  std::uint32_t crc32 = 0;
  std::uint64_t compressed_size = 0;
  std::uint64_t size = 0;
  std::uint64_t header_offset = 0;
};

/// Some bytes of a file.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// A zip file, zip64 included. It is our own reader because layers need each member's compressed
/// bytes, which libarchive does not show. All its methods are safe on several threads.
class ZipArchive {
 public:
  explicit ZipArchive(const fs::path& path);

  [[nodiscard]] const std::vector<ZipMember>& members() const { return m_members; }

  /// Passes a member's content to `plain`, and its bytes as the archive holds them to `raw`.
  /// Throws if the content's size or CRC turns out wrong.
  void stream(const ZipMember& member, const ByteSink& plain, const ByteSink& raw = {}) const;

  /// Those bytes alone, unchecked.
  void stream_raw(const ZipMember& member, const ByteSink& raw) const {
    m_file.stream(data_offset(member), member.compressed_size, raw);
  }

  /// The content of a member that is expected to be small.
  [[nodiscard]] std::string read(const ZipMember& member) const;

  /// All that the constructor reads.
  [[nodiscard]] Extent directory() const { return {m_directory, m_size - m_directory}; }

  /// All that stream() reads.
  [[nodiscard]] Extent extent_of(const ZipMember& member) const {
    return {member.header_offset,
            data_offset(member) + member.compressed_size - member.header_offset};
  }

 private:
  [[nodiscard]] std::string read_range(std::uint64_t offset, std::uint64_t count) const;
  [[nodiscard]] std::uint64_t data_offset(const ZipMember& member) const;
  void read_directory();

  File m_file;
  std::uint64_t m_size;
  std::uint64_t m_directory = 0;
  std::vector<ZipMember> m_members;
};

}  // namespace stackpin
