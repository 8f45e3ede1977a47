#include "util/temporary.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <random>
#include <set>

#include "util/error.hpp"
#include "util/glob.hpp"

namespace stackpin {
namespace {

// 0.1.0 locks nothing, so its names, which lack this ending, may be in use and are never swept.
constexpr const char* temporary_ending = ".tmp";

/// Marks it as in use until it closes. False if another run has swept it away meanwhile.
bool hold_temporary(const File& file, const fs::path& path) {
  // Where a file system has no locks, no sweep gets one either.
  flock(file.descriptor(), LOCK_SH);
  return file.is_at(path);
}

void remove_if_abandoned(const fs::path& path) {
  const File file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), path);
  struct stat status = {};
  if (file.descriptor() >= 0 && fstat(file.descriptor(), &status) == 0 &&
      status.st_uid == geteuid() && flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0) {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
}

}  // namespace

void sweep_leftovers(const fs::path& folder) {
  static std::mutex mutex;
  static std::set<fs::path> swept;
  const std::scoped_lock lock(mutex);
  if (!swept.insert(folder).second) {
    return;
  }
  const std::string pattern =
      "stackpin-" + replace_all(std::string(16, 'x'), "x", "[0-9a-f]") + temporary_ending;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder / ".", unreadable)) {
    if (matches_any({pattern, "." + pattern}, entry.path().filename())) {
      remove_if_abandoned(entry.path());
    }
  }
}

std::string unique_suffix() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

PendingFile::PendingFile(const fs::path& folder) {
  sweep_leftovers(folder);
  while (m_path.empty() || !hold_temporary(m_file, m_path)) {
    m_path = folder / (".stackpin-" + unique_suffix() + temporary_ending);
    const int descriptor = open(m_path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) {
      throw system_failure("write in " + (folder.empty() ? "the current folder" : folder.string()));
    }
    m_file = File(descriptor, m_path);
  }
}

PendingFile::~PendingFile() {
  if (!m_path.empty()) {
    unlink(m_path.c_str());
  }
}

void PendingFile::publish(const fs::path& destination) {
  if (std::rename(m_path.c_str(), destination.c_str()) != 0) {
    throw system_failure("write " + destination.string());
  }
  m_path.clear();
}

void write_file(const fs::path& path, std::string_view content) {
  const fs::path destination = fs::is_symlink(path) ? fs::weakly_canonical(path) : path;
  PendingFile pending(destination.parent_path());
  pending.file().write(content);
  struct stat old = {};
  if (stat(destination.c_str(), &old) == 0) {
    fchmod(pending.file().descriptor(), old.st_mode & 0777U);
  }
  if (fsync(pending.file().descriptor()) != 0) {
    throw system_failure("write " + path.string());
  }
  pending.publish(destination);
}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  sweep_leftovers(parent);
  while (m_path.empty() || !hold_temporary(m_hold, m_path)) {
    m_path = fs::absolute(parent / ("stackpin-" + unique_suffix() + temporary_ending));
    if (mkdir(m_path.c_str(), 0700) != 0) {
      throw system_failure("create a folder in " + parent.string());
    }
    const int descriptor = open(m_path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno != ENOENT) {
      throw system_failure("read " + m_path.string());
    }
    m_hold = File(descriptor, m_path);
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(m_path, ignored);
}

}  // namespace stackpin
