#include "archive/gzip_writer.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <new>
#include "binary/bytes.hpp"

namespace stackpin {
namespace {

using namespace std::string_view_literals;

// RFC 1952: deflate, no flags, no time, made on Unix.
constexpr auto member_header = "\x1f\x8b\x08\0\0\0\0\0\0\x03"sv;
constexpr int with_gzip_framing = 16;

}  // namespace

GzipWriter::GzipWriter(ByteSink sink)
    : m_sink(std::move(sink)),
      m_stream(std::make_unique<z_stream>()),
      m_buffer(std::size_t{64} * 1024, '\0') {
  if (deflateInit2(m_stream.get(), Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + with_gzip_framing, 8,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

GzipWriter::~GzipWriter() {
  deflateEnd(m_stream.get());
}

void GzipWriter::deflate_into_sink(std::string_view plain, int flush) {
  m_stream->next_in = reinterpret_cast<const Bytef*>(plain.data());
  m_stream->avail_in = static_cast<uInt>(plain.size());
  for (bool filled = true; filled; filled = m_stream->avail_out == 0) {
    m_stream->next_out = reinterpret_cast<Bytef*>(m_buffer.data());
    m_stream->avail_out = static_cast<uInt>(m_buffer.size());
    deflate(m_stream.get(), flush);
    m_sink({m_buffer.data(), m_buffer.size() - m_stream->avail_out});
  }
}

void GzipWriter::compress(std::string_view plain) {
  m_in_member = true;
  deflate_into_sink(plain, Z_NO_FLUSH);
}

void GzipWriter::end_member() {
  if (m_in_member) {
    deflate_into_sink({}, Z_FINISH);
    deflateReset(m_stream.get());
    m_in_member = false;
  }
}

void GzipWriter::splice(std::uint32_t crc32, std::uint64_t plain_size,
                        const std::function<void(const ByteSink&)>& produce) {
  end_member();
  m_sink(member_header);
  produce(m_sink);
  m_sink(little_endian_32(crc32) + little_endian_32(plain_size));
}

}  // namespace stackpin
