#include "archive/tar.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <memory>
#include <numeric>

#include "binary/archive_tally.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"

namespace stackpin {
namespace {

std::string error_text(archive* handle) {
  const char* text = archive_error_string(handle);
  return text != nullptr ? text : "unknown error";
}

std::string plain_path(std::string_view path) {
  while (path.starts_with("./") || path.starts_with('/')) {
    path.remove_prefix(path.find('/') + 1);
  }
  return std::string(path.substr(0, path.find_last_not_of('/') + 1));
}

TarEntry describe(archive_entry* entry) {
  const char* path = archive_entry_pathname(entry);
  TarEntry described = {.path = plain_path(path != nullptr ? path : ""),
                        .type = TarEntry::Type::special,
                        .mode = archive_entry_perm(entry),
                        .owner = archive_entry_uid(entry),
                        .group = archive_entry_gid(entry),
                        .time = archive_entry_mtime(entry)};
  if (const char* original = archive_entry_hardlink(entry)) {
    described.type = TarEntry::Type::hardlink;
    described.link = plain_path(original);
  } else if (const char* target = archive_entry_symlink(entry)) {
    described.type = TarEntry::Type::symlink;
    described.link = target;
  } else if (archive_entry_filetype(entry) == AE_IFDIR) {
    described.type = TarEntry::Type::folder;
  } else if (archive_entry_filetype(entry) == AE_IFREG) {
    described.type = TarEntry::Type::file;
    described.size = static_cast<std::uint64_t>(archive_entry_size(entry));
  }
  return described;
}

/// libarchive 3.8 renamed the header that comes before a long path. This gives it GNU tar's name
/// again, so that a layer's digest does not depend on libarchive's version.
std::string with_gnu_name(std::string block) {
  constexpr std::size_t checksum_at = 148;
  constexpr std::size_t type_at = 156;
  const std::string name = block.substr(0, block.find('\0'));
  if (block.size() == 512 && block[type_at] == 'L' && name == "././@LongName") {
    block.replace(0, name.size(), "././@LongLink").replace(checksum_at, 8, 8, ' ');
    const int sum = std::accumulate(block.begin(), block.end(), 0);
    block.replace(checksum_at, 7, fmt::format("{:06o}{}", sum, '\0'));
  }
  return block;
}

void read_archive(const fs::path& path, std::initializer_list<int (*)(archive*)> formats,
                  const std::function<void(const TarEntry&, const TarContent&)>& visit) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  const auto require = [&](bool holds) {
    if (!holds) {
      throw Error(Exit::bad_input, "a tar archive is damaged: " + error_text(reader.get()),
                  "get the file again");
    }
  };
  std::string buffer(std::size_t{256} * 1024, '\0');
  const TarContent content = [&](const ByteSink& sink) {
    while (const la_ssize_t count = archive_read_data(reader.get(), buffer.data(), buffer.size())) {
      require(count > 0);
      throw_if_interrupted();
      sink({buffer.data(), static_cast<std::size_t>(count)});
    }
  };
  for (const auto support : formats) {
    support(reader.get());
  }
  archive_read_support_filter_xz(reader.get());
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_zstd(reader.get());
  require(archive_read_open_filename(reader.get(), path.c_str(), buffer.size()) == ARCHIVE_OK);
  ArchiveTally tally(fs::file_size(path));
  archive_entry* entry = nullptr;
  for (int result = 0; (result = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    // A name that is not ASCII gives a warning in the C locale, and keeps its bytes.
    require(result == ARCHIVE_OK || result == ARCHIVE_WARN);
    tally.add_entry(static_cast<std::uint64_t>(archive_entry_size(entry)));
    throw_if_interrupted();
    TarEntry described = describe(entry);
    described.offset = static_cast<std::uint64_t>(archive_filter_bytes(reader.get(), 0));
    visit(described, content);
  }
}

}  // namespace

TarWriter::TarWriter(ByteSink sink) : m_sink(std::move(sink)), m_archive(archive_write_new()) {
  const auto pass_on = [](archive*, void* self, const void* bytes,
                          std::size_t count) -> la_ssize_t {
    auto& writer = *static_cast<TarWriter*>(self);
    try {
      const std::string_view piece(static_cast<const char*>(bytes), count);
      writer.m_sink(writer.m_is_in_header ? with_gnu_name(std::string(piece)) : piece);
      return static_cast<la_ssize_t>(count);
    } catch (...) {
      writer.m_sink_failure = std::current_exception();
      return -1;
    }
  };
  check(archive_write_set_format_gnutar(m_archive));
  check(archive_write_set_bytes_per_block(m_archive, 0));
  check(archive_write_open(m_archive, this, nullptr, pass_on, nullptr));
}

TarWriter::~TarWriter() {
  // Freeing an unfinished archive pads out its last entry, which may be gigabytes, unless refused.
  m_sink = [](std::string_view) { throw std::runtime_error("abandoned"); };
  archive_write_free(m_archive);
}

void TarWriter::check(std::int64_t result) const {
  if (m_sink_failure) {
    std::rethrow_exception(m_sink_failure);
  }
  if (result < 0) {
    throw Error(Exit::undetermined, "cannot write a tar archive: " + error_text(m_archive));
  }
}

void TarWriter::begin(const TarEntry& entry) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> header(archive_entry_new(),
                                                                             archive_entry_free);
  archive_entry_copy_pathname(header.get(), entry.path.c_str());
  archive_entry_set_filetype(header.get(),
                             entry.type == TarEntry::Type::folder ? AE_IFDIR : AE_IFREG);
  if (entry.type == TarEntry::Type::symlink) {
    archive_entry_set_filetype(header.get(), AE_IFLNK);
    archive_entry_copy_symlink(header.get(), entry.link.c_str());
  } else if (entry.type == TarEntry::Type::hardlink) {
    archive_entry_copy_hardlink(header.get(), entry.link.c_str());
  }
  archive_entry_set_perm(header.get(), entry.mode);
  archive_entry_set_size(header.get(), static_cast<la_int64_t>(entry.size));
  archive_entry_set_uid(header.get(), entry.owner);
  archive_entry_set_gid(header.get(), entry.group);
  archive_entry_set_mtime(header.get(), entry.time, 0);
  m_is_in_header = true;
  check(archive_write_header(m_archive, header.get()));
  m_is_in_header = false;
}

void TarWriter::write(std::string_view content) {
  if (!content.empty()) {
    check(archive_write_data(m_archive, content.data(), content.size()));
  }
}

void TarWriter::add(TarEntry entry, std::string_view content) {
  entry.size = content.size();
  begin(entry);
  write(content);
}

void TarWriter::add_file(const std::string& path, const fs::path& source) {
  const File file = File::open_to_read(source);
  begin({.path = path, .size = file.size()});
  file.stream(0, file.size(), [&](std::string_view piece) { write(piece); });
}

void TarWriter::finish() {
  check(archive_write_close(m_archive));
}

void read_tar(const fs::path& path,
              const std::function<void(const TarEntry&, const TarContent&)>& visit) {
  read_archive(path, {archive_read_support_format_tar, archive_read_support_format_ar}, visit);
}

void read_decompressed(const fs::path& path, const ByteSink& sink) {
  read_archive(path, {archive_read_support_format_raw},
               [&](const TarEntry&, const TarContent& content) { content(sink); });
}

std::string read_whole(const TarEntry& entry, const TarContent& content) {
  check_size_in_memory(entry.path, entry.size);
  std::string text;
  content([&](std::string_view piece) { text += piece; });
  return text;
}

void extract_from_deb(const fs::path& deb, std::string_view part, const fs::path& destination) {
  const File file = File::open_to_append(destination);
  read_tar(deb, [&](const TarEntry& entry, const TarContent& content) {
    if (entry.path.starts_with(part)) {
      content([&](std::string_view piece) { file.write(piece); });
    }
  });
}

}  // namespace stackpin
