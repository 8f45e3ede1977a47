#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace stackpin {

/// The exit statuses. Scripts depend on these numbers.
enum class Exit : std::uint8_t {
  yes = 0,
  no = 1,            ///< A failed check, drift, no solution.
  bad_input = 2,     ///< Bad usage, or a file that cannot be right.
  undetermined = 3,  ///< The network, the engine or the disk got in the way.
  interrupted = 130,
};

/// The one error type: what went wrong, what to do next, and how to exit.
class Error : public std::runtime_error {
 public:
  /// The causes that some caller handles in a way of its own. Callers test this, and never the
  /// message or the hint, which are for people.
  enum class Kind : std::uint8_t {
    other,
    /// A registry gave no answer at all.
    registry_unreachable,
    /// The same, and the engine has an image of that name.
    image_only_in_engine,
    /// An index serves other bytes under the name of a locked file.
    file_replaced,
    /// A file has a schema that this release does not read.
    unknown_schema,
    /// A requirement gives an address or a folder, and no name.
    unnamed_source,
    /// Neither a mirror nor a snapshot archive has some of a lock's Debian packages.
    debian_files_gone,
    /// They could not be asked.
    debian_mirror_unreachable,
  };

  Error(Exit status, const std::string& message, std::string hint = {}, Kind kind = Kind::other)
      : std::runtime_error(message), m_status(status), m_hint(std::move(hint)), m_kind(kind) {}

  [[nodiscard]] Exit status() const { return m_status; }
  [[nodiscard]] const std::string& hint() const { return m_hint; }
  [[nodiscard]] Kind kind() const { return m_kind; }

  /// The same error, with `place` (a file, or a file and line) before its message.
  [[nodiscard]] Error at(const std::string& place) const {
    return {m_status, place + ": " + what(), m_hint, m_kind};
  }

  [[nodiscard]] Error with_hint(std::string hint) const {
    return {m_status, what(), std::move(hint), m_kind};
  }

 private:
  Exit m_status;
  std::string m_hint;
  Kind m_kind;
};

/// Any exception as an Error, for the places that report a failure and go on.
Error as_error(const std::exception& failure);

/// An error for a failed system call, from `errno`. `action` reads "write out.tar".
Error system_failure(const std::string& action, Exit status = Exit::undetermined);

}  // namespace stackpin
