#include "oci/layer_format.hpp"

#include <fmt/core.h>
#include <zstd.h>

#include <memory>

#include "archive/estargz.hpp"
#include "util/console.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

void write_zstd(const fs::path& source, const ByteSink& sink) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  // CUDA libraries repeat themselves megabytes apart. The window is the most that every reader
  // takes.
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_enableLongDistanceMatching, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_windowLog, 27);
  std::string buffer(ZSTD_CStreamOutSize(), '\0');
  const auto compress = [&](std::string_view plain, ZSTD_EndDirective directive) {
    ZSTD_inBuffer in = {plain.data(), plain.size(), 0};
    for (bool is_done = false; !is_done;) {
      ZSTD_outBuffer out = {buffer.data(), buffer.size(), 0};
      const std::size_t left = ZSTD_compressStream2(context.get(), &out, &in, directive);
      if (ZSTD_isError(left) != 0) {
        throw Error(Exit::undetermined, fmt::format("zstd failed: {}", ZSTD_getErrorName(left)),
                    "each layer takes about 150 MB of memory, and --jobs sets how many there are");
      }
      sink({buffer.data(), out.pos});
      is_done = directive == ZSTD_e_end ? left == 0 : in.pos == in.size;
    }
  };
  read_decompressed(source, [&](std::string_view piece) { compress(piece, ZSTD_e_continue); });
  compress({}, ZSTD_e_end);
}

/// Imports read many small files, which would each cost a request. The loader reads only some
/// pages of a large library, and Python no source that has bytecode, so those wait.
bool is_read_at_start(const TarEntry& entry) {
  const std::string& path = entry.path;
  return path.ends_with(".pyc") || path.ends_with(".pth") ||
         path.ends_with(".dist-info/METADATA") || path.ends_with("/entry_points.txt") ||
         path.starts_with("etc/") || contains(path, "/bin/python3");
}

Layer convert(const Layer& source, LayerFormat format, const Cache& cache) {
  Activity activity("compressing");
  activity.set_detail(source.description);
  stream_checked(source, cache, [](std::string_view) {});
  Layer layer = source;
  layer.format = name_of(format);
  PendingFile blob(cache.scratch());
  Sha256 hash;
  const ByteSink keep = [&](std::string_view piece) {
    hash.update(piece);
    blob.file().write(piece);
  };
  if (format == LayerFormat::zstd) {
    write_zstd(cache.blob(source.digest), keep);
    layer.media_type = media::zstd_layer;
  } else {
    const PendingFile tar(cache.scratch());
    read_decompressed(cache.blob(source.digest),
                      [&](std::string_view piece) { tar.file().write(piece); });
    Sha256 plain;
    const auto toc = write_estargz(tar.path(), is_read_at_start,
                                   {[&](std::string_view piece) { plain.update(piece); }, keep});
    if (!toc) {
      warn(fmt::format("eStargz cannot list a name in the layer of {}, so nodes pull it whole",
                       source.description));
      return layer;
    }
    layer.toc = *toc;
    layer.diff_id = plain.hex();
  }
  layer.digest = hash.hex();
  layer.size = blob.file().size();
  layer.is_fresh = true;
  blob.publish(cache.blob(layer.digest));
  return layer;
}

}  // namespace

LayerFormat parse_layer_format(const std::string& text) {
  static const std::map<std::string, LayerFormat> formats = {
      {"gzip", LayerFormat::gzip}, {"zstd", LayerFormat::zstd}, {"estargz", LayerFormat::estargz}};
  if (const auto found = formats.find(lowercase(text)); found != formats.end()) {
    return found->second;
  }
  throw Error(Exit::bad_input, fmt::format("'{}' is not a compression", text),
              "write gzip, zstd or estargz");
}

std::string name_of(LayerFormat format) {
  if (format == LayerFormat::gzip) {
    return Layer().format;
  }
  return format == LayerFormat::zstd ? fmt::format("zstd 1 by {}", ZSTD_versionString())
                                     : "estargz 1";
}

Layer in_format(const Layer& layer, LayerFormat format, const Cache& cache) {
  if (layer.format == name_of(format)) {
    return layer;
  }
  const std::string inputs = fmt::format("converted layer\n{} {}", name_of(format), layer.diff_id);
  std::optional<Layer> converted = recall_layer(cache, inputs);
  if (!converted) {
    // One that stays as it was has bytes that its diff ID does not decide.
    if (converted.emplace(convert(layer, format, cache)).digest != layer.digest) {
      remember_layer(cache, inputs, *converted);
    }
  }
  // Other inputs may have given the same tar.
  converted->description = layer.description;
  converted->inputs = layer.inputs;
  converted->parts = layer.parts;
  converted->is_borrowed = layer.is_borrowed;
  return *converted;
}

}  // namespace stackpin
