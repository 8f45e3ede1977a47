#include "binary/package_facts.hpp"

#include <algorithm>
#include "binary/archive_tally.hpp"
#include "binary/python_source.hpp"
#include "binary/wheel.hpp"
#include "python/requirement.hpp"
#include "util/mapped_file.hpp"

namespace stackpin {
namespace {

std::string packed_member(const ZipArchive& zip, const ZipMember& member) {
  if (!member.deflated) {
    return pack_source(zip.read(member));
  }
  std::string packed;
  zip.stream(member, [](std::string_view) {}, [&](std::string_view piece) { packed += piece; });
  return packed;
}

/// With no `scanner`, it passes over the libraries.
void scan_contents(const Wheel& wheel, StreamScanner* scanner, PackageFacts& facts) {
  read_metadata(wheel.metadata(), facts);
  for (const WheelFile& file : wheel.files()) {
    if (file.is_folder() || (file.scheme != Scheme::library && file.scheme != Scheme::data)) {
      continue;
    }
    const std::string path = (file.scheme == Scheme::data ? "../../../" : "") + file.path;
    facts.files[path] = (file.member->size << 32U) | file.member->crc32;
    if (is_python_source(path) && file.member->size <= largest_python_source) {
      facts.sources[path] = packed_member(wheel.zip(), *file.member);
    } else if (scanner != nullptr && is_audited_binary(path)) {
      facts.libraries.push_back(scanner->scan(
          path, [&](const ByteSink& sink) { wheel.zip().stream(*file.member, sink); }));
    }
  }
}

}  // namespace

std::vector<MetadataField> metadata_fields(std::string_view text) {
  std::vector<MetadataField> fields;
  for (const std::string& line : split_lines(text)) {
    if (line.empty()) {
      break;  // The description follows.
    }
    const std::size_t colon = std::min(line.find(':'), line.size() - 1);
    fields.push_back({lowercase(line.substr(0, colon)), std::string(trim(line.substr(colon + 1)))});
  }
  return fields;
}

void read_metadata(std::string_view text, PackageFacts& facts) {
  for (const auto& [field, value] : metadata_fields(text)) {
    if (field == "name") {
      facts.name = normalize_name(value);
    } else if (field == "version") {
      facts.version = value;
    } else if (field == "requires-dist") {
      facts.requirements.emplace_back(value);
    }
  }
}

LibraryFacts StreamScanner::scan(const std::string& path,
                                 const std::function<void(const ByteSink&)>& produce) {
  m_file.file().rewind();
  std::size_t size = 0;
  produce([&](std::string_view piece) {
    m_file.file().write(piece);
    size += piece.size();
  });
  return scan_library(path, MappedFile(m_file.file()).bytes().substr(0, size));
}

LibraryFacts scan_library_file(const fs::path& file, std::string path) {
  return scan_library(std::move(path), MappedFile(File::open_to_read(file)).bytes());
}

PackageFacts scan_wheel(const fs::path& file, const std::string& name, const fs::path& scratch) {
  PackageFacts facts = {.name = name};
  try {
    StreamScanner scanner(scratch);
    scan_contents(Wheel(file, name), &scanner, facts);
  } catch (const OverLimit& error) {
    throw error.at("the wheel of " + name);
  } catch (const Error& error) {
    if (error.status() != Exit::bad_input) {
      throw;
    }
    facts.libraries.push_back({.path = "the wheel", .unreadable = error.what(), .corrupt = true});
  }
  return facts;
}

PackageFacts scan_all_but_libraries(const fs::path& file, const std::string& name) {
  PackageFacts facts;
  scan_contents(Wheel(file, name), nullptr, facts);
  return facts;
}

std::vector<Extent> extents_without_libraries(const fs::path& file) {
  // Reading this much more takes less time than asking a server again.
  constexpr std::uint64_t widest_gap = 200'000;
  const ZipArchive zip(file);
  std::vector<Extent> needed = {zip.directory()};
  for (const ZipMember& member : zip.members()) {
    if (is_python_source(member.name) || member.name.ends_with(".dist-info/METADATA") ||
        member.name.ends_with(".dist-info/WHEEL")) {
      needed.push_back(zip.extent_of(member));
    }
  }
  std::ranges::sort(needed, {}, &Extent::offset);
  std::vector<Extent> joined;
  for (const Extent& extent : needed) {
    if (joined.empty() || extent.offset > joined.back().offset + joined.back().size + widest_gap) {
      joined.push_back(extent);
    }
    joined.back().size = extent.offset + extent.size - joined.back().offset;
  }
  return joined;
}

}  // namespace stackpin
