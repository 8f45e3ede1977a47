#pragma once

#include <optional>

#include "formats/project.hpp"

namespace stackpin {

/// One kind of other people's file.
struct ProjectFormat {
  enum class Kind : std::uint8_t {
    requirements,
    pyproject,
    lock,
    conda_lock,
    conda_environment,
    unread
  };

  Kind kind;
  /// Completes "FILE is ...".
  std::string title;
  /// Shell patterns for its name, in lower case.
  Strings names;
  /// Patterns for its first lines, by which a copy under another name is known.
  Strings signs;
  Project (*read)(const ProjectRequest&) = nullptr;
  /// For one that is not read.
  std::string instead;

  [[nodiscard]] bool is_lock() const { return kind == Kind::lock || kind == Kind::conda_lock; }
};

/// Parts "uv.lock[gpu,test]" into the path and the names.
ProjectRequest split_project_argument(const std::string& argument);

/// By the file's name, and else by its first lines. Any other text is taken for requirements.
const ProjectFormat& format_of(const std::string& argument);

/// Whether the argument is a file of a known format other than requirements.
bool is_project_file(const std::string& argument);

/// Throws an Error that says what the file is and what to do instead, if it is of a kind not read.
void refuse_if_unread(const std::string& argument);

/// Reads a file by its format. The paths of local packages come out as seen from `folder`.
Project read_project(const std::string& argument, const std::optional<Version>& python,
                     const Platform& platform, const fs::path& folder);

/// The lock that goes with the pyproject.toml that an argument names, with the same brackets.
std::optional<std::string> lock_of_pyproject(const std::string& argument);

/// The file that says most exactly what the project in a folder installs. Brackets are kept.
std::optional<std::string> find_project_file(const std::string& argument);

}  // namespace stackpin
