#pragma once

#include <cstdint>

#include "archive/gzip_writer.hpp"
#include "archive/tar.hpp"
#include "binary/zip.hpp"
#include "oci/layer.hpp"
#include "util/background_sink.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {

enum class Compression : std::uint8_t {
  /// Wheels' compressed bytes go into the layer as they are, each file as a gzip member.
  splice,
  /// One gzip member a layer, for the few readers that stop after the first. Much slower.
  single_member,
};

/// A file as a layer holds it, in a gzip member of its own.
struct Deflated {
  std::string_view bytes;
  std::uint32_t crc32 = 0;
  std::uint64_t size = 0;
};

/// Writes one layer into the cache.
///
/// A zip member and a gzip member hold the same deflate stream, and gzip members concatenate. So
/// a file from a wheel is never compressed again: it is inflated once, for the diff ID and to
/// check its CRC. While a processor is idle, each of the two SHA-256 hashes runs on its own thread.
class LayerWriter {
 public:
  /// With `is_known`, wheels' files are neither inflated nor checked, and the layer has no diff ID.
  /// The caller has one for the digest that it expects.
  LayerWriter(const Cache& cache, Compression compression, bool is_known = false);
  LayerWriter(const LayerWriter&) = delete;
  LayerWriter& operator=(const LayerWriter&) = delete;
  ~LayerWriter();

  /// For entries whose content is not in a wheel.
  TarWriter& tar() { return m_tar; }

  /// `on_progress` is told how many compressed bytes each step has taken.
  void add_member(TarEntry entry, const ZipArchive& zip, const ZipMember& member,
                  const std::function<void(std::uint64_t)>& on_progress);

  void add_deflated(TarEntry entry, const Deflated& file);

  Layer finish(std::string description);

 private:
  /// Tells the tar writer of a file whose plain bytes nobody needs.
  void skip(std::uint64_t size);

  const Cache& m_cache;
  Compression m_compression;
  bool m_is_known;
  bool m_splicing = false;
  PendingFile m_blob;
  Sha256 m_plain_hash;
  Sha256 m_blob_hash;
  BackgroundSink m_plain_sink;
  BackgroundSink m_blob_sink;
  GzipWriter m_gzip;
  TarWriter m_tar;
};

}  // namespace stackpin
