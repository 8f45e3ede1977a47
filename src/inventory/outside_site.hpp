#pragma once

#include <functional>

#include "inventory/installed.hpp"

// An environment is more than the files below its site-packages.

namespace stackpin {

/// Whether a file tells of packages that lie elsewhere: a .pth, or an editable install's record.
bool is_path_record(std::string_view path);

/// Keeps such a file or a package's record. A .pth is also a source, since it can run code.
void add_record(const std::string& path, std::string text, SiteFiles& files);

/// How to reach the files of an image, or of this machine. Paths are absolute.
struct FileFinder {
  /// None if there is no such file.
  std::function<std::optional<LibraryFacts>(const std::string&)> read_library;
  std::function<bool(const std::string&)> exists;
};

/// Adds to `files` the libraries that a RECORD lists elsewhere, such as those of a wheel's
/// .data/data. Gives a warning for each thing that Python can load, and that was still not read.
/// `settings` is the environment's pyvenv.cfg.
std::vector<Finding> look_outside_site(const fs::path& site, const std::string& settings,
                                       const FileFinder& finder, SiteFiles& files);

}  // namespace stackpin
