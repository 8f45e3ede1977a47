#include "oci/layer_writer.hpp"
#include <atomic>
#include "binary/inflater.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

std::atomic<std::size_t> writers_at_work = 0;

void pass_to(BackgroundSink& sink, std::string_view piece) {
  static const std::size_t processors = available_processors();
  writers_at_work < processors ? sink.write(piece) : sink.write_here(piece);
}

}  // namespace

LayerWriter::LayerWriter(const Cache& cache, Compression compression, bool is_known)
    : m_cache(cache),
      m_compression(compression),
      m_is_known(is_known),
      m_blob(cache.scratch()),
      m_plain_sink([this](std::string_view piece) { m_plain_hash.update(piece); }),
      m_blob_sink([this](std::string_view piece) {
        m_blob_hash.update(piece);
        m_blob.file().write(piece);
      }),
      m_gzip([this](std::string_view piece) { pass_to(m_blob_sink, piece); }),
      m_tar([this](std::string_view piece) {
        pass_to(m_plain_sink, m_is_known ? "" : piece);
        if (!m_splicing) {
          m_gzip.compress(piece);
        }
      }) {
  ++writers_at_work;
}

LayerWriter::~LayerWriter() {
  --writers_at_work;
}

void LayerWriter::skip(std::uint64_t size) {
  static const std::string blank(std::size_t{64} * 1024, '\0');
  for (std::uint64_t done = 0; done < size; done += blank.size()) {
    m_tar.write(std::string_view(blank).substr(0, size - done));
  }
}

void LayerWriter::add_member(TarEntry entry, const ZipArchive& zip, const ZipMember& member,
                             const std::function<void(std::uint64_t)>& on_progress) {
  entry.size = member.size;
  m_tar.begin(entry);
  const auto copy = [&](const ByteSink& raw) {
    const ByteSink counted = [&](std::string_view piece) {
      raw(piece);
      on_progress(piece.size());
    };
    if (m_is_known && m_splicing) {
      zip.stream_raw(member, counted);
      skip(member.size);
    } else {
      zip.stream(member, [this](std::string_view piece) { m_tar.write(piece); }, counted);
    }
  };
  if (m_compression == Compression::splice && member.deflated && member.size > 0) {
    m_splicing = true;
    m_gzip.splice(member.crc32, member.size, copy);
    m_splicing = false;
  } else {
    copy([](std::string_view) {});
  }
}

void LayerWriter::add_deflated(TarEntry entry, const Deflated& file) {
  entry.size = file.size;
  m_tar.begin(entry);
  m_splicing = true;
  m_gzip.splice(file.crc32, file.size, [&](const ByteSink& raw) {
    Inflater(file.size).feed(file.bytes, [this](std::string_view piece) { m_tar.write(piece); });
    raw(file.bytes);
  });
  m_splicing = false;
}

Layer LayerWriter::finish(std::string description) {
  m_tar.finish();
  m_gzip.end_member();
  m_plain_sink.finish();
  m_blob_sink.finish();
  Layer layer = {m_blob_hash.hex(), m_is_known ? "" : m_plain_hash.hex(), m_blob.file().size(),
                 std::move(description)};
  layer.is_fresh = true;
  m_blob.publish(m_cache.blob(layer.digest));
  return layer;
}

}  // namespace stackpin
