// Wheels, layers and other archives.

#include <zstd.h>
#include <algorithm>
#include "archive/tar.hpp"
#include "archive/zip_writer.hpp"
#include "audit/outline_format.hpp"
#include "audit/package_set.hpp"
#include "audit/summary.hpp"
#include "base/debian_control.hpp"
#include "base/mmdebstrap.hpp"
#include "base/root_files.hpp"
#include "binary/package_facts.hpp"
#include "binary/wheel.hpp"
#include "image/bundle.hpp"
#include "layers/plugin_archive.hpp"
#include "layers/wheel_install.hpp"
#include "oci/file_tree.hpp"
#include "oci/layer_parts.hpp"
#include "oci/saved_image.hpp"
#include "sandbox.hpp"
#include "store/cache.hpp"
#include "target.hpp"
#include "util/sha256.hpp"

namespace stackpin::fuzz {
namespace {

bool stays_inside(const fs::path& path) {
  return path.is_relative() && std::ranges::find(path, fs::path("..")) == path.end();
}

void audit_and_install(const fs::path& path) {
  const PackageFacts facts = scan_wheel(path, "demo", sandbox());
  summarize(facts);
  check_set({facts}, {}, ImportTrace());

  const Wheel wheel(path, "demo");
  for (const WheelFile& file : wheel.files()) {
    require(stays_inside(file.path));
  }
  for (const EntryPoint& entry : wheel.entry_points()) {
    require(stays_inside(entry.name));
  }
  FileTree tree;
  install_wheel(wheel, {}, tree);
}

void zip(const std::string& bytes) {
  const ZipArchive archive(put("input.zip", bytes));
  for (const ZipMember& member : archive.members()) {
    std::uint64_t plain = 0;
    std::uint64_t raw = 0;
    archive.stream(
        member, [&](std::string_view piece) { plain += piece.size(); },
        [&](std::string_view piece) { raw += piece.size(); });
    require(plain == member.size && raw == member.compressed_size);
  }
}

/// The zip around them is sound, since few changes would get past its checksums.
void wheel_members(const std::string& input) {
  const Strings parts = parts_of(input, 6);
  // libarchive will not write a member with no name, and leaks its buffer in refusing.
  refuse_unless(!parts[4].empty() && parts[4][0] != 0);
  const fs::path path = put("input.whl", "");
  const File file = File::open_to_append(path);
  ZipWriter writer(file);
  writer.add("demo-1.0.dist-info/METADATA", parts[0]);
  writer.add("demo-1.0.dist-info/WHEEL", parts[1]);
  writer.add("demo-1.0.dist-info/RECORD", parts[2]);
  writer.add("demo-1.0.dist-info/entry_points.txt", parts[3]);
  writer.add(parts[4], parts[5]);
  writer.finish();
  audit_and_install(path);
}

void record(const std::string& text) {
  const Record rows = parse_record(text);
  require(parse_record(format_record(rows)) == rows);
  refuse_unless(!rows.empty());
}

Keep what_to_keep(const std::string& path) {
  if (is_library_name(path)) {
    return Keep::library;
  }
  return path.ends_with("status") ? Keep::content : Keep::name;
}

/// The layer lies on itself, so that its whiteouts have something to remove.
void layer(const std::string& bytes) {
  static const Cache cache(sandbox() / "cache");
  const fs::path path = put("layer.tar", bytes);
  const RootFiles files({path, path}, what_to_keep, cache);
  for (const auto& [name, node] : files.nodes()) {
    require(name.starts_with('/'));
    static_cast<void>(files.find(name));
  }
  static_cast<void>(files.folders());
  refuse_unless(!files.nodes().empty());
}

/// The zstd frame around it is sound, since few changes would get past that.
void outline(const std::string& plain) {
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  const auto found = unpack_outline(packed, sha256_hex(""));
  refuse_unless(found.has_value());
  const PackageFacts facts = {.name = "demo", .libraries = found.value_or(Outline()).libraries};
  summarize(facts);
  check_set({facts}, {}, ImportTrace());
}

/// A line of runs, and then a layer that a registry offers with them.
void offered_layer(const std::string& input) {
  static const Cache cache(sandbox() / "cache");
  const std::size_t end = input.find('\n');
  const std::string bytes = input.substr(end + 1);
  const Layer layer = {.digest = sha256_hex(bytes),
                       .size = bytes.size(),
                       .parts = format_part("demo", {}) + input.substr(0, end)};
  fs::rename(put("offered", bytes), cache.blob(layer.digest));
  const std::shared_ptr<void> tidy(nullptr, [&](void*) { fs::remove(cache.blob(layer.digest)); });
  const LayerParts parts(layer, Compression::splice, cache);
  FileTree tree;
  parts.add_to(tree, "demo");
  LayerWriter writer(cache, Compression::splice);
  tree.write(writer);
}

void saved_image(const std::string& bytes) {
  const SavedImage image(put("image.tar", bytes), sandbox());
  require(image.layers().size() == image.base().layers.size());
  for (const fs::path& path : image.layers()) {
    require(stays_inside(path.lexically_relative(sandbox())));
  }
}

}  // namespace

Parsers wheel_parsers() {
  return {{"zip", zip},
          {"wheel", [](const std::string& bytes) { audit_and_install(put("input.whl", bytes)); }},
          {"members", wheel_members},
          {"outline", outline},
          {"record", record}};
}

Parsers archive_parsers() {
  return {{"layer", layer},
          {"offered-layer", offered_layer},
          {"saved-image", saved_image},
          {"plugin",
           [](const std::string& bytes) {
             refuse_unless(!read_plugin_builds(put("plugin.tar", bytes)).empty());
           }},
          {"bundle",
           [](const std::string& bytes) {
             read_bundle(put("bundle.tar", bytes), Cache(sandbox() / "cache"));
           }},
          {"dpkg-status",
           [](const std::string& text) { refuse_unless(!parse_dpkg_status(text).empty()); }}};
}

}  // namespace stackpin::fuzz
