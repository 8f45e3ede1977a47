#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace stackpin {

/// Where a wheel comes from, when no index has it.
struct Source {
  enum class Kind : std::uint8_t {
    sdist,  ///< An index's source distribution.
    git,
    url,   ///< A wheel or a source archive.
    path,  ///< A wheel, a source archive or a project's folder.
  };

  Kind kind = Kind::sdist;
  /// The file's name on the index, or else what the stack file says after the @.
  std::string location;
  /// The commit, or the SHA-256 of the file or of the folder's content.
  std::string pin;
  /// The versions that the build ran with. Empty for a wheel that came ready-made.
  std::map<std::string, std::string> built_with;
  /// The variables of that build, and the conda and Debian packages that it alone had.
  std::map<std::string, std::string> environment;
  std::map<std::string, std::string> conda;
  std::map<std::string, std::string> system;

  /// Reads what follows the @ of a requirement. Throws an Error with the likely spelling.
  static Source parse(std::string_view text);

  /// The address or path alone: without "git+", a revision, or what follows a #.
  [[nodiscard]] std::string address() const;

  /// A git branch, tag or commit. Empty for the default branch.
  [[nodiscard]] std::string revision() const;

  /// The value of `key` in "#key=value&...", or nothing.
  [[nodiscard]] std::string option(std::string_view key) const;

  [[nodiscard]] bool is_wheel() const { return kind != Kind::git && address().ends_with(".whl"); }

  bool operator==(const Source&) const = default;
};

const char* name_of(Source::Kind kind);

}  // namespace stackpin
