#pragma once

#include <string>
#include <vector>

#include "archive/tar.hpp"

namespace stackpin {

/// A file, folder or link of this machine, less all that depends on who made it, and when.
struct LocalFile {
  /// From the listed folder.
  std::string name;
  fs::path path;
  TarEntry::Type type = TarEntry::Type::file;
  bool executable = false;
  std::string link;
  /// Changes whenever the content may have. Empty for a file so new that it could change again
  /// within the same tick of the clock.
  std::string stamp;

  /// Throws an Error with the status bad_input if it is absent.
  static LocalFile at(const fs::path& path, std::string name);
};

/// Whether each has a stamp, so that work on them can be cached by those.
bool are_settled(const std::vector<LocalFile>& files);

/// All that a folder holds, sorted by name. Links are not followed.
std::vector<LocalFile> list_all_files(const fs::path& folder);

/// The same for `folder` below `root`, less what a .dockerignore in either names, less `left_out`,
/// and less the build contexts that stackpin wrote. Any .git and __pycache__ in it stay out too:
/// they differ from one checkout to the next, and .git can hold a token.
std::vector<LocalFile> list_user_files(const fs::path& root, const std::string& folder,
                                       const std::vector<fs::path>& left_out);

/// The same for a project to build a wheel of. No .dockerignore applies, and nothing that stackpin
/// wrote is listed. The paths are absolute, with no link in their folders.
std::vector<LocalFile> list_project_files(const fs::path& folder,
                                          const std::vector<fs::path>& left_out);

}  // namespace stackpin
