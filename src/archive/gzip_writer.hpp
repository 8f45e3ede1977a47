#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "util/file.hpp"

struct z_stream_s;

namespace stackpin {

/// Writes a gzip stream of one or more members, each compressed here or spliced in ready-made.
///
/// It compresses with zlib, not the faster ISA-L, whose output varies with the processor: an
/// image's digest must not.
class GzipWriter {
 public:
  explicit GzipWriter(ByteSink sink);
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;
  ~GzipWriter();

  void compress(std::string_view plain);

  /// Adds a member around a deflate stream that `produce` passes to its argument.
  void splice(std::uint32_t crc32, std::uint64_t plain_size,
              const std::function<void(const ByteSink&)>& produce);

  /// Ends the member that compress() has been writing.
  void end_member();

 private:
  void deflate_into_sink(std::string_view plain, int flush);

  ByteSink m_sink;
  std::unique_ptr<z_stream_s> m_stream;
  std::string m_buffer;
  bool m_in_member = false;
};

}  // namespace stackpin
