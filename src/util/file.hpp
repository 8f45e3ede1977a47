#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace stackpin {

namespace fs = std::filesystem;

/// Takes a stream of bytes, piece by piece.
using ByteSink = std::function<void(std::string_view)>;

/// An open file or pipe. Every failure throws an Error that names it.
class File {
 public:
  File() = default;
  File(int descriptor, std::string name) : m_descriptor(descriptor), m_name(std::move(name)) {}
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  static File open_to_read(const fs::path& path);

  /// Opens for reading and appending, and creates the file if needed.
  static File open_to_append(const fs::path& path);

  /// The same with the exclusive lock, which it waits for. The holder may rename or remove the
  /// file.
  static File claim(const fs::path& path);

  [[nodiscard]] int descriptor() const { return m_descriptor; }
  [[nodiscard]] std::uint64_t size() const;

  /// Exactly `count` bytes.
  [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t count) const;

  void fill(std::uint64_t offset, char* buffer, std::size_t count) const;

  /// Passes `count` bytes to `sink` in pieces. Safe on several threads, and stops at Ctrl-C.
  void stream(std::uint64_t offset, std::uint64_t count, const ByteSink& sink) const;

  void write(std::string_view bytes) const;

  /// Leaves a hole before it, if the file is shorter. Safe on several threads.
  void write_at(std::uint64_t offset, std::string_view bytes) const;

  void truncate() const;

  /// Makes the next write go to the start. What the file holds stays until overwritten.
  void rewind() const;

  /// Takes the exclusive advisory lock if it is free. It is held until the file closes.
  [[nodiscard]] bool try_lock() const;

  /// Waits for the exclusive lock.
  void lock() const;

  /// Waits for an advisory lock that others may hold too, and gives up an exclusive one.
  void lock_shared() const;

  /// Whether `path` still names this file.
  [[nodiscard]] bool is_at(const fs::path& path) const;

 private:
  int m_descriptor = -1;
  std::string m_name;
};

std::string read_file(const fs::path& path);

/// Who writes a kind of file, which sets how large it may be. See limits.hpp.
enum class Author : std::uint8_t { person, program };

/// Reads a file or pipe that a user named, and refuses one that is too large for its kind.
std::string read_user_bytes(const fs::path& path, Author author);

/// The same for one that the user may have edited; see decode_text().
std::string read_user_text(const fs::path& path, Author author = Author::person);

/// Creates a folder and its parents.
void make_folders(const fs::path& path);

}  // namespace stackpin
