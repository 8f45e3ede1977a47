#include "archive/estargz.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "archive/gzip_writer.hpp"
#include "util/date.hpp"
#include "util/interrupt.hpp"
#include "util/mapped_file.hpp"
#include "util/parallel.hpp"
#include "util/sha256.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

constexpr std::string_view toc_name = "stargz.index.json";
constexpr std::string_view landmark_name = ".prefetch.landmark";
// A read fetches a whole chunk, and a loader touches pages all over a library.
constexpr std::size_t chunk_size = std::size_t{256} * 1024;
constexpr std::size_t tar_block = 512;

/// An entry, and its bytes in the tar.
struct TarItem {
  TarEntry entry;
  std::string_view header;
  std::string_view content;
  std::string_view padding;
};

/// A gzip member: a chunk of a file, and all that comes before the next one.
struct Chunk {
  std::vector<std::string_view> pieces;
  /// Its place in the table. The first member has headers alone, and none.
  std::optional<std::size_t> row;
};

std::vector<TarItem> items_of(const fs::path& tar, std::string_view bytes) {
  std::vector<TarItem> items;
  std::size_t end = 0;
  read_tar(tar, [&](const TarEntry& entry, const TarContent&) {
    const std::size_t padding = (tar_block - (entry.size % tar_block)) % tar_block;
    items.push_back({entry, bytes.substr(end, entry.offset - end),
                     bytes.substr(entry.offset, entry.size),
                     bytes.substr(entry.offset + entry.size, padding)});
    end = entry.offset + entry.size + padding;
  });
  return items;
}

std::string tar_of_one(std::string_view name, std::string_view content) {
  std::string bytes;
  TarWriter tar([&](std::string_view piece) { bytes += piece; });
  tar.add({std::string(name)}, content);
  tar.finish();
  return bytes;
}

nlohmann::json row_of(const TarEntry& entry) {
  static const std::map<TarEntry::Type, const char*> types = {
      {TarEntry::Type::file, "reg"},
      {TarEntry::Type::folder, "dir"},
      {TarEntry::Type::symlink, "symlink"},
      {TarEntry::Type::hardlink, "hardlink"}};
  nlohmann::json row = {{"name", entry.path + (entry.type == TarEntry::Type::folder ? "/" : "")},
                        {"type", types.at(entry.type)},
                        {"modtime", format_time(entry.time)},
                        {"mode", entry.mode},
                        {"uid", entry.owner},
                        {"gid", entry.group}};
  if (!entry.link.empty()) {
    row["linkName"] = entry.link;
  }
  if (entry.size > 0) {
    row["size"] = entry.size;
  }
  return row;
}

bool can_be_listed(const TarItem& item) {
  try {
    return item.entry.type != TarEntry::Type::special && !is_of_estargz(item.entry.path) &&
           !row_of(item.entry).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;  // It is not UTF-8.
  }
}

std::vector<Chunk> plan_chunks(const std::vector<TarItem>& items, nlohmann::json& rows) {
  std::vector<Chunk> chunks(1);
  for (const auto& [entry, header, content, padding] : items) {
    chunks.back().pieces.push_back(header);
    rows.push_back(row_of(entry));
    if (!content.empty()) {
      rows.back()["digest"] = digest_of(content);
    }
    for (std::size_t at = 0; at < content.size(); at += chunk_size) {
      if (at > 0) {
        rows.push_back({{"name", entry.path}, {"type", "chunk"}, {"chunkOffset", at}});
      }
      if (content.size() - at > chunk_size) {
        rows.back()["chunkSize"] = chunk_size;
      }
      chunks.push_back({{content.substr(at, chunk_size)}, rows.size() - 1});
    }
    chunks.back().pieces.push_back(padding);
  }
  return chunks;
}

std::string gzip_of(const std::vector<std::string_view>& pieces) {
  std::string member;
  GzipWriter gzip([&](std::string_view piece) { member += piece; });
  for (const std::string_view piece : pieces) {
    gzip.compress(piece);
  }
  gzip.end_member();
  return member;
}

/// Gives the number of compressed bytes.
std::uint64_t write_chunks(const std::vector<Chunk>& chunks, nlohmann::json& rows,
                           const EstargzSinks& sinks) {
  const std::size_t threads = std::min<std::size_t>(available_processors(), 8);
  std::uint64_t offset = 0;
  // A few at a time, so that little waits in memory.
  for (std::size_t first = 0; first < chunks.size(); first += 16 * threads) {
    throw_if_interrupted();
    Strings members(std::min(16 * threads, chunks.size() - first));
    Strings digests(members.size());
    parallel_for(members.size(), threads, [&](std::size_t i) {
      members[i] = gzip_of(chunks[first + i].pieces);
      digests[i] = digest_of(chunks[first + i].pieces.at(0));
    });
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (const auto row = chunks[first + i].row) {
        rows[*row].update({{"offset", offset}, {"chunkDigest", digests[i]}});
      }
      std::ranges::for_each(chunks[first + i].pieces, sinks.plain);
      sinks.compressed(members[i]);
      offset += members[i].size();
    }
  }
  return offset;
}

/// An empty gzip member, with the table's offset in its extra field.
std::string footer_of(std::uint64_t offset) {
  using namespace std::string_view_literals;
  return fmt::format("{}{:016x}STARGZ{}", "\x1f\x8b\x08\x04\0\0\0\0\0\xff\x1a\0SG\x16\0"sv, offset,
                     "\x01\0\0\xff\xff\0\0\0\0\0\0\0\0"sv);
}

}  // namespace

bool is_of_estargz(std::string_view path) {
  return path == toc_name || path == landmark_name || path == ".no.prefetch.landmark";
}

std::optional<std::string> write_estargz(const fs::path& tar,
                                         const std::function<bool(const TarEntry&)>& is_prefetched,
                                         const EstargzSinks& sinks) {
  const MappedFile mapped(File::open_to_read(tar));
  std::vector<TarItem> items = items_of(tar, mapped.bytes());
  if (!std::ranges::all_of(items, can_be_listed)) {
    return std::nullopt;
  }
  // Folders stay before their content, and hard links after their files.
  const auto rest = std::ranges::stable_partition(items, [&](const TarItem& item) {
    return item.entry.type != TarEntry::Type::hardlink &&
           (item.content.empty() || is_prefetched(item.entry));
  });
  const std::string landmark_tar = tar_of_one(landmark_name, "\x0f");
  const std::string_view landmark = landmark_tar;
  items.insert(rest.begin(), {{.path = std::string(landmark_name), .size = 1},
                              landmark.substr(0, tar_block),
                              landmark.substr(tar_block, 1),
                              landmark.substr(tar_block + 1, tar_block - 1)});

  nlohmann::json rows = nlohmann::json::array();
  const std::uint64_t offset = write_chunks(plan_chunks(items, rows), rows, sinks);
  const std::string toc = nlohmann::json{{"version", 1}, {"entries", std::move(rows)}}.dump();
  const std::string tail = tar_of_one(toc_name, toc);
  sinks.plain(tail);
  sinks.compressed(gzip_of({tail}) + footer_of(offset));
  return sha256_hex(toc);
}

}  // namespace stackpin
