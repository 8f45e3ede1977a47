#include "util/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include <limits>
#include "util/characters.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "util/limits.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

// Small enough to stay in the processor's cache while it is inflated and hashed.
constexpr std::size_t piece_size = std::size_t{256} * 1024;

std::string read_whole(const fs::path& path, Exit status_on_failure, std::uint64_t most) {
  // Standard input may be a socket, which cannot be opened again by its name.
  const File file(path == "/dev/stdin" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(path.c_str(), O_RDONLY | O_CLOEXEC),
                  path);
  std::string content;
  std::string piece(std::size_t{64} * 1024, '\0');
  const auto require_within_limit = [&](std::uint64_t size) {
    if (size > most) {
      throw Error(Exit::bad_input,
                  path.string() + " is over " + std::to_string(most / limit::mebibyte) +
                      " MiB, the limit for such a file",
                  "check that it is the file you meant");
    }
  };
  require_within_limit(file.descriptor() >= 0 ? file.size() : 0);
  // Read to the end rather than by size, since pipes have none.
  while (file.descriptor() >= 0) {
    throw_if_interrupted();
    const ssize_t count = read(file.descriptor(), piece.data(), piece.size());
    if (count == 0) {
      return content;
    }
    if (count < 0) {
      break;
    }
    require_within_limit(content.size() + static_cast<std::size_t>(count));
    content.append(piece, 0, static_cast<std::size_t>(count));
  }
  throw system_failure("read " + path.string(), status_on_failure);
}

}  // namespace

File::File(File&& other) noexcept
    : m_descriptor(std::exchange(other.m_descriptor, -1)), m_name(std::move(other.m_name)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(m_descriptor, other.m_descriptor);
  std::swap(m_name, other.m_name);
  return *this;
}

File::~File() {
  if (m_descriptor >= 0) {
    close(m_descriptor);
  }
}

File File::open_to_read(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    throw system_failure("read " + path.string());
  }
  return {descriptor, path};
}

File File::open_to_append(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    throw system_failure("write " + path.string());
  }
  return {descriptor, path};
}

std::uint64_t File::size() const {
  struct stat status = {};
  if (fstat(m_descriptor, &status) != 0) {
    throw system_failure("read " + m_name);
  }
  return static_cast<std::uint64_t>(status.st_size);
}

void File::fill(std::uint64_t offset, char* buffer, std::size_t count) const {
  for (std::size_t done = 0; done < count;) {
    const ssize_t got =
        pread(m_descriptor, buffer + done, count - done, static_cast<off_t>(offset + done));
    if (got < 0) {
      throw system_failure("read " + m_name);
    }
    if (got == 0) {
      throw Error(Exit::undetermined, m_name + " became shorter while it was being read",
                  "run the command again");
    }
    done += static_cast<std::size_t>(got);
  }
}

std::string File::read_at(std::uint64_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  fill(offset, bytes.data(), count);
  return bytes;
}

void File::stream(std::uint64_t offset, std::uint64_t count, const ByteSink& sink) const {
  std::string piece(std::min<std::uint64_t>(count, piece_size), '\0');
  for (std::uint64_t done = 0; done < count; done += piece.size()) {
    throw_if_interrupted();
    piece.resize(std::min<std::uint64_t>(count - done, piece_size));
    fill(offset + done, piece.data(), piece.size());
    sink(piece);
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(m_descriptor, bytes.data(), bytes.size());
    if (written < 0) {
      throw system_failure("write " + m_name);
    }
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void File::write_at(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(m_descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno != EINTR) {
      throw system_failure("write " + m_name);
    }
    const auto written = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    bytes.remove_prefix(written);
    offset += written;
  }
}

void File::truncate() const {
  if (ftruncate(m_descriptor, 0) != 0) {
    throw system_failure("write " + m_name);
  }
}

void File::rewind() const {
  if (lseek(m_descriptor, 0, SEEK_SET) != 0) {
    throw system_failure("write " + m_name);
  }
}

File File::claim(const fs::path& path) {
  while (true) {
    File file = open_to_append(path);
    if (file.try_lock() && file.is_at(path)) {
      return file;
    }
    pause_for(std::chrono::milliseconds(100));
  }
}

bool File::try_lock() const {
  if (flock(m_descriptor, LOCK_EX | LOCK_NB) == 0) {
    return true;
  }
  if (errno != EWOULDBLOCK) {
    throw system_failure("lock " + m_name);
  }
  return false;
}

void File::lock() const {
  while (!try_lock()) {
    pause_for(std::chrono::milliseconds(20));
  }
}

void File::lock_shared() const {
  while (flock(m_descriptor, LOCK_SH | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) {
      throw system_failure("lock " + m_name);
    }
    pause_for(std::chrono::milliseconds(10));
  }
}

bool File::is_at(const fs::path& path) const {
  struct stat ours = {};
  struct stat named = {};
  return fstat(m_descriptor, &ours) == 0 && stat(path.c_str(), &named) == 0 &&
         ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

std::string read_file(const fs::path& path) {
  return read_whole(path, Exit::undetermined, std::numeric_limits<std::uint64_t>::max());
}

std::string read_user_bytes(const fs::path& path, Author author) {
  return read_whole(path, Exit::bad_input,
                    author == Author::person ? limit::written_file : limit::generated_file);
}

std::string read_user_text(const fs::path& path, Author author) {
  const std::string bytes = read_user_bytes(path, author);
  try {
    return decode_text(bytes);
  } catch (const Error& error) {
    throw error.at(path);
  }
}

void make_folders(const fs::path& path) {
  std::error_code error;
  if (!path.empty() && !fs::create_directories(path, error) && error) {
    errno = error.value();
    throw system_failure("create the folder " + path.string());
  }
}

}  // namespace stackpin
