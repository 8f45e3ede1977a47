#include "binary/zip.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "binary/archive_tally.hpp"
#include "binary/bytes.hpp"
#include "binary/inflater.hpp"

// Offsets and sizes are those of PKWARE's APPNOTE, section 4.3.

namespace stackpin {
namespace {

using namespace std::string_view_literals;

constexpr auto local_signature = "PK\3\4"sv;
constexpr auto central_signature = "PK\1\2"sv;
constexpr auto end_signature = "PK\5\6"sv;
constexpr auto locator64_signature = "PK\6\7"sv;
constexpr auto end64_signature = "PK\6\6"sv;
constexpr std::size_t local_size = 30;
constexpr std::size_t central_size = 46;
constexpr std::size_t end_size = 22;
constexpr std::size_t locator64_size = 20;
constexpr std::size_t end64_size = 56;
constexpr std::size_t longest_comment = 0xffff;
constexpr std::uint32_t see_zip64 = 0xffffffff;

/// Where the end record is. Its signature could also occur in the comment that follows it.
std::size_t find_end_record(std::string_view tail) {
  for (std::size_t at = tail.rfind(end_signature); at != std::string_view::npos;
       at = at == 0 ? std::string_view::npos : tail.rfind(end_signature, at - 1)) {
    if (at + end_size <= tail.size() && at + end_size + Bytes(tail).u16(at + 20) <= tail.size()) {
      return at;
    }
  }
  throw malformed("it is not a zip file, or its end is missing");
}

/// Fills in the fields that did not fit in 32 bits.
void apply_zip64_extra(ZipMember& member, const Bytes& extras) {
  for (std::size_t at = 0; at + 4 <= extras.size(); at += 4U + extras.u16(at + 2)) {
    if (extras.u16(at) != 1) {
      continue;
    }
    const Bytes fields(extras.slice(at + 4, extras.u16(at + 2)));
    std::size_t next = 0;
    for (std::uint64_t* field : {&member.size, &member.compressed_size, &member.header_offset}) {
      if (*field == see_zip64) {
        *field = fields.u64(next);
        next += 8;
      }
    }
    return;
  }
}

/// Reads the central directory's entry at `at`, and moves `at` past it.
ZipMember read_entry(const Bytes& directory, std::uint64_t& at) {
  const Bytes entry(directory.slice(at, central_size));
  if (entry.slice(0, 4) != central_signature) {
    throw malformed("its zip directory is damaged");
  }
  const std::size_t name_size = entry.u16(28);
  const std::size_t extras_size = entry.u16(30);
  const unsigned method = entry.u16(10);
  ZipMember member = {.name = std::string(directory.slice(at + central_size, name_size)),
                      .deflated = method == 8,
                      .executable = ((entry.u32(38) >> 16U) & 0111U) != 0,
                      .crc32 = entry.u32(16),
                      .compressed_size = entry.u32(20),
                      .size = entry.u32(24),
                      .header_offset = entry.u32(42)};
  apply_zip64_extra(member, Bytes(directory.slice(at + central_size + name_size, extras_size)));
  if ((entry.u16(8) & 1U) != 0) {
    throw malformed(fmt::format("{} is encrypted", member.name));
  }
  if (method != 0 && method != 8) {
    throw malformed(
        fmt::format("{} uses compression method {}; only deflate is read", member.name, method));
  }
  at += central_size + name_size + extras_size + entry.u16(32);
  return member;
}

/// Members that share bytes are how a small zip expands without bound.
void refuse_overlaps(const std::vector<ZipMember>& members, std::uint64_t directory_offset) {
  std::vector<const ZipMember*> in_order;
  in_order.reserve(members.size());
  for (const ZipMember& member : members) {
    in_order.push_back(&member);
  }
  std::ranges::sort(in_order, std::greater(), &ZipMember::header_offset);
  std::uint64_t next = directory_offset;
  for (const ZipMember* member : in_order) {
    if (member->header_offset >= next || member->compressed_size > next - member->header_offset) {
      throw malformed(fmt::format("{} overlaps another part of the zip file", member->name));
    }
    next = member->header_offset;
  }
}

}  // namespace

ZipArchive::ZipArchive(const fs::path& path)
    : m_file(File::open_to_read(path)), m_size(m_file.size()) {
  read_directory();
}

std::string ZipArchive::read_range(std::uint64_t offset, std::uint64_t count) const {
  if (offset > m_size || count > m_size - offset) {
    throw malformed("the zip file is cut short");
  }
  return m_file.read_at(offset, count);
}

void ZipArchive::read_directory() {
  const auto tail_size =
      std::min<std::uint64_t>(m_size, locator64_size + end_size + longest_comment);
  const std::string tail_bytes = read_range(m_size - tail_size, tail_size);
  const Bytes tail(tail_bytes);
  const std::size_t end = find_end_record(tail_bytes);
  std::uint64_t size = tail.u32(end + 12);
  std::uint64_t offset = tail.u32(end + 16);
  if (end >= locator64_size && tail.slice(end - locator64_size, 4) == locator64_signature) {
    const std::string record = read_range(tail.u64(end - locator64_size + 8), end64_size);
    if (!record.starts_with(end64_signature)) {
      throw malformed("its zip64 end record is damaged");
    }
    check_entry_count(Bytes(record).u64(32));
    size = Bytes(record).u64(40);
    offset = Bytes(record).u64(48);
  }
  const std::string directory = read_range(offset, size);
  ArchiveTally tally(m_size);
  for (std::uint64_t at = 0; at < size;) {
    tally.add_entry(m_members.emplace_back(read_entry(Bytes(directory), at)).size);
  }
  refuse_overlaps(m_members, offset);
  m_directory = offset;
}

std::uint64_t ZipArchive::data_offset(const ZipMember& member) const {
  const std::string bytes = read_range(member.header_offset, local_size + member.name.size());
  const Bytes header(bytes);
  if (header.slice(0, 4) != local_signature ||
      header.slice(local_size, header.u16(26)) != member.name) {
    throw malformed("its header disagrees with the zip directory");
  }
  const std::uint64_t offset = member.header_offset + bytes.size() + header.u16(28);
  if (offset > m_size || member.compressed_size > m_size - offset) {
    throw malformed("it is cut short");
  }
  return offset;
}

void ZipArchive::stream(const ZipMember& member, const ByteSink& plain, const ByteSink& raw) const {
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  const ByteSink checked = [&](std::string_view piece) {
    size += piece.size();
    if (size > member.size) {
      throw malformed("it is longer than the zip directory says");
    }
    crc = update_crc32(crc, piece);
    plain(piece);
  };
  try {
    Inflater inflater(member.size);
    m_file.stream(data_offset(member), member.compressed_size, [&](std::string_view piece) {
      if (member.deflated) {
        inflater.feed(piece, checked);
      } else {
        checked(piece);
      }
      if (raw) {
        raw(piece);
      }
    });
    if (size != member.size || (member.deflated && size > 0 && !inflater.finished())) {
      throw malformed("it is shorter than the zip directory says");
    }
    if (crc != member.crc32) {
      throw malformed("its CRC is wrong");
    }
  } catch (const Error& error) {
    throw error.status() == Exit::bad_input ? error.at(member.name) : error;
  }
}

std::string ZipArchive::read(const ZipMember& member) const {
  check_size_in_memory(member.name, member.size);
  std::string content;
  stream(member, [&](std::string_view piece) { content += piece; });
  return content;
}

}  // namespace stackpin
