// The files in a base, an image and a source archive. The tar around them is sound, since few
// changes would get past its checksums.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "archive/tar.hpp"
#include "archive/unpack.hpp"
#include "audit/package_set.hpp"
#include "audit/summary.hpp"
#include "base/base_facts.hpp"
#include "formats/json.hpp"
#include "inventory/image_scan.hpp"
#include "sandbox.hpp"
#include "target.hpp"
#include "util/characters.hpp"
#include "util/sha256.hpp"

namespace stackpin::fuzz {
namespace {

/// Each entry is a letter for its type, its path, a newline, and its content, owner or link.
/// Paths that are absolute start at `root`.
std::string tar_of(const Strings& entries, const std::string& root = "") {
  static const std::map<char, TarEntry::Type> types = {{'f', TarEntry::Type::file},
                                                       {'d', TarEntry::Type::folder},
                                                       {'l', TarEntry::Type::symlink},
                                                       {'h', TarEntry::Type::hardlink}};
  const auto below_root = [&](const std::string& path) {
    refuse_unless(!path.empty() && path.find('\0') == std::string::npos);
    return path.starts_with('/') ? root + path : path;
  };
  std::string bytes;
  TarWriter writer([&](std::string_view piece) { bytes += piece; });
  for (const std::string& text : entries) {
    const std::size_t end = text.find('\n');
    refuse_unless(end != std::string::npos && end > 0);
    refuse_unless(types.contains(text[0]));
    TarEntry entry = {below_root(text.substr(1, end - 1)), types.at(text[0])};
    if (entry.type == TarEntry::Type::symlink || entry.type == TarEntry::Type::hardlink) {
      entry.link = below_root(text.substr(end + 1));
    }
    if (entry.type == TarEntry::Type::folder) {
      entry.owner = static_cast<std::uint32_t>(parse_unsigned(text.substr(end + 1)).value_or(0));
    }
    writer.add(entry, entry.type == TarEntry::Type::file ? text.substr(end + 1) : "");
  }
  writer.finish();
  return bytes;
}

/// A library may hold a form feed.
Strings entries_in(const std::string& input) {
  constexpr std::string_view divider = "\f\f\f";
  Strings entries;
  for (std::size_t start = 0; start < input.size();) {
    const std::size_t end = std::min(input.find(divider, start), input.size());
    entries.push_back(input.substr(start, end - start));
    start = end + divider.size();
  }
  return entries;
}

/// The base's variables, and then its files. What is learnt of it goes into a lock.
void base(const std::string& input) {
  Strings entries = entries_in(input);
  refuse_unless(!entries.empty() && is_utf8(entries[0]));
  const nlohmann::json config = {{"config", {{"Env", split_lines(entries[0])}}}};
  const std::string tar = tar_of({entries.begin() + 1, entries.end()});
  clear("bases/v1/records");
  clear("bases/v1/blobs");
  const Cache cache(sandbox() / "bases");
  const Layer layer = {sha256_hex(tar), sha256_hex(tar), tar.size()};
  put(cache.blob(layer.digest), tar);
  const BaseFacts facts = inspect_base({config.dump(), {layer}}, {3, 13}, cache).facts;
  hidden_by_the_image(facts);
  must_accept([&] { base_from_json(base_to_json(facts)); });
  refuse_unless(!facts.pip.empty() && facts.python_version.has_value());
}

void environment(const std::string& input) {
  static const Cache cache(sandbox() / "cache");
  const Installed installed =
      scan_image({put("layer.tar", tar_of(entries_in(input)))}, Base(), cache);
  for (const PackageFacts& package : installed.packages) {
    summarize(package);
  }
  check_set(installed.packages, installed.system, ImportTrace());
  refuse_unless(!installed.packages.empty() && !installed.packages[0].libraries.empty());
}

/// Nothing may land outside the folder. libarchive's own writes are not confined, so an archive
/// could reach no further than `around`, even if that check failed.
void source_archive(const std::string& input) {
  refuse_unless(input.size() - replace_all(input, "..", ".").size() <= 3);
  const fs::path around = clear("around");
  const fs::path victim = put("around/a/b/c/victim", "kept");
  const fs::path folder = victim.parent_path() / "source";
  const fs::path archive = put("source.tar", tar_of(entries_in(input), victim.parent_path()));
  bool is_unpacked = true;
  try {
    unpack_archive(archive, folder);
  } catch (const Error&) {
    is_unpacked = false;
  }
  require(read_file(victim) == "kept" && fs::hard_link_count(victim) == 1);
  fs::remove_all(folder);
  require(std::distance(fs::recursive_directory_iterator(around), {}) == 4);
  refuse_unless(is_unpacked);
}

}  // namespace

Parsers image_parsers() {
  return {{"base", base}, {"environment", environment}, {"source-archive", source_archive}};
}

}  // namespace stackpin::fuzz
