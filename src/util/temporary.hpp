#pragma once

#include "util/file.hpp"

namespace stackpin {

/// A file that appears under its real name whole, or not at all.
class PendingFile {
 public:
  /// Starts a hidden file in `folder`, which must be on the same file system as its destination.
  explicit PendingFile(const fs::path& folder);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  [[nodiscard]] const File& file() const { return m_file; }
  [[nodiscard]] const fs::path& path() const { return m_path; }

  void publish(const fs::path& destination);

 private:
  fs::path m_path;
  File m_file;
};

/// Replaces a file atomically and durably. It keeps the old file's mode, and follows a link.
void write_file(const fs::path& path, std::string_view content);

/// A folder that goes, with all in it, when this does.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const fs::path& path() const { return m_path; }

 private:
  fs::path m_path;
  File m_hold;
};

/// Removes the pending files and temporary folders that killed runs left in `folder`. A run holds
/// a lock on each of its own. Only the first call for a folder looks.
void sweep_leftovers(const fs::path& folder);

/// Random hexadecimal digits, for names that must not collide.
std::string unique_suffix();

}  // namespace stackpin
