#include "archive/unpack.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "binary/archive_tally.hpp"
#include "binary/bytes.hpp"
#include "binary/wheel.hpp"
#include "util/interrupt.hpp"

namespace stackpin {

void unpack_archive(const fs::path& archive, const fs::path& folder) {
  const std::unique_ptr<struct archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                             archive_read_free);
  const auto check = [&](int result, int worst_allowed = ARCHIVE_WARN) {
    if (result < worst_allowed) {
      const char* cause = archive_error_string(reader.get());
      const std::string message =
          std::string("it cannot be unpacked: ") + (cause != nullptr ? cause : "");
      throw archive_errno(reader.get()) == ENOSPC
          ? Error(Exit::undetermined, message, "make room on the disk")
          : malformed(message);
    }
  };
  archive_read_support_format_tar(reader.get());
  // Only a zip's directory is sure to give each size before the content.
  archive_read_support_format_zip_seekable(reader.get());
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
    support(reader.get());
  }
  check(archive_read_open_filename(reader.get(), archive.c_str(), std::size_t{256} * 1024));
  make_folders(folder);
  // No link may be followed, so the folder's own path must have none.
  const fs::path root = fs::canonical(folder);
  const auto inside = [&](const char* name) {
    return root / safe_relative_path(name != nullptr ? name : "");
  };
  ArchiveTally tally(fs::file_size(archive));
  archive_entry* entry = nullptr;
  for (int result = 0; (result = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    check(result);
    throw_if_interrupted();
    tally.add_entry(static_cast<std::uint64_t>(archive_entry_size(entry)));
    const auto type = archive_entry_filetype(entry);
    const char* original = archive_entry_hardlink(entry);
    if (type != AE_IFREG && type != AE_IFLNK && original == nullptr) {
      continue;
    }
    if (original != nullptr) {
      archive_entry_copy_hardlink(entry, inside(original).c_str());
    }
    archive_entry_copy_pathname(entry, inside(archive_entry_pathname(entry)).c_str());
    archive_entry_set_perm(entry, (archive_entry_perm(entry) & 0100U) != 0 ? 0755 : 0644);
    // A wrong CRC, content past its declared size and a full disk each give only a warning.
    check(
        archive_read_extract(reader.get(), entry,
                             ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                                 ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT),
        ARCHIVE_OK);
  }
}

}  // namespace stackpin
