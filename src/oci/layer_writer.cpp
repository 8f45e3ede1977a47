#include "oci/layer_writer.hpp"
#include "binary/inflater.hpp"

namespace stackpin {

LayerWriter::LayerWriter(const Cache& cache, Compression compression)
    : m_cache(cache),
      m_compression(compression),
      m_blob(cache.scratch()),
      m_plain_sink([this](std::string_view piece) { m_plain_hash.update(piece); }),
      m_blob_sink([this](std::string_view piece) {
        m_blob_hash.update(piece);
        m_blob.file().write(piece);
      }),
      m_gzip([this](std::string_view piece) { m_blob_sink.write(piece); }),
      m_tar([this](std::string_view piece) {
        m_plain_sink.write(piece);
        if (!m_splicing) {
          m_gzip.compress(piece);
        }
      }) {}

void LayerWriter::add_member(TarEntry entry, const ZipArchive& zip, const ZipMember& member,
                             const std::function<void(std::uint64_t)>& on_progress) {
  entry.size = member.size;
  m_tar.begin(entry);
  const auto copy = [&](const ByteSink& raw) {
    zip.stream(
        member, [this](std::string_view piece) { m_tar.write(piece); },
        [&](std::string_view piece) {
          raw(piece);
          on_progress(piece.size());
        });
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
  Layer layer = {m_blob_hash.hex(), m_plain_hash.hex(), m_blob.file().size(),
                 std::move(description)};
  layer.is_fresh = true;
  m_blob.publish(m_cache.blob(layer.digest));
  return layer;
}

}  // namespace stackpin
