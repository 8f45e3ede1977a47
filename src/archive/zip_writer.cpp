#include "archive/zip_writer.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <cerrno>

#include "util/error.hpp"

namespace stackpin {

ZipWriter::ZipWriter(const File& file) : m_archive(archive_write_new(), archive_write_free) {
  check(archive_write_set_format_zip(m_archive.get()));
  check(archive_write_set_options(m_archive.get(), "compression=deflate,compression-level=1"));
  check(archive_write_set_bytes_in_last_block(m_archive.get(), 1));
  check(archive_write_open_fd(m_archive.get(), file.descriptor()));
}

void ZipWriter::check(std::int64_t result) const {
  // A name that is not ASCII gives a warning in the C locale, and keeps its bytes.
  if (result < ARCHIVE_WARN) {
    errno = archive_errno(m_archive.get());
    throw system_failure("write a zip file");
  }
}

void ZipWriter::add(const std::string& name, std::string_view content) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644U);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(content.size()));
  check(archive_write_header(m_archive.get(), entry.get()));
  check(archive_write_data(m_archive.get(), content.data(), content.size()));
}

void ZipWriter::finish() {
  check(archive_write_close(m_archive.get()));
}

}  // namespace stackpin
