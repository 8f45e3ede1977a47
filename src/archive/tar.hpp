#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>

#include "model/paths.hpp"
#include "util/file.hpp"

struct archive;

namespace stackpin {

struct TarEntry {
  enum class Type : std::uint8_t { file, folder, symlink, hardlink, special };

  /// With no slash or dot before it.
  std::string path;
  Type type = Type::file;
  unsigned mode = 0644;
  std::uint64_t size = 0;
  std::string link;
  std::int64_t owner = 0;
  std::int64_t group = 0;
  std::int64_t time = paths::file_time;
  /// Set by read_tar(): where its content starts in the plain stream.
  std::uint64_t offset = 0;
};

/// Writes a GNU tar stream, which takes any path length and file size. It holds nothing back:
/// what write() is given has reached the sink when it returns, and nothing else has.
class TarWriter {
 public:
  explicit TarWriter(ByteSink sink);
  TarWriter(const TarWriter&) = delete;
  TarWriter& operator=(const TarWriter&) = delete;
  ~TarWriter();

  /// Pads the entry before, and writes this one's header.
  void begin(const TarEntry& entry);
  void write(std::string_view content);

  /// A whole file.
  void add(TarEntry entry, std::string_view content);
  void add_file(const std::string& path, const fs::path& source);

  void finish();

 private:
  void check(std::int64_t result) const;

  ByteSink m_sink;
  std::exception_ptr m_sink_failure;
  bool m_is_in_header = false;
  archive* m_archive;
};

/// Passes an entry's content to a sink.
using TarContent = std::function<void(const ByteSink&)>;

/// Reads a tar file, plain or compressed with gzip, zstd or xz, or the ar file that a .deb is.
void read_tar(const fs::path& path,
              const std::function<void(const TarEntry&, const TarContent&)>& visit);

/// Passes the plain bytes of a file that is compressed with gzip or zstd to `sink`.
void read_decompressed(const fs::path& path, const ByteSink& sink);

/// Refuses an entry that is too large to hold in memory.
std::string read_whole(const TarEntry& entry, const TarContent& content);

/// Writes a Debian package's "control.tar" or "data.tar", still compressed, to a new file.
void extract_from_deb(const fs::path& deb, std::string_view part, const fs::path& destination);

}  // namespace stackpin
