#pragma once

#include <map>
#include <string_view>

namespace stackpin {

// Data, scripts and the shipped stacks are compiled into the executable. src/CMakeLists.txt lists
// them, and each is known by its path in the source tree.

using EmbeddedFiles = std::map<std::string_view, std::string_view>;

const EmbeddedFiles& embedded_files();

inline std::string_view embedded_file(std::string_view path) {
  return embedded_files().at(path);
}

/// Those whose path starts with `folder`, by the rest of their path.
inline EmbeddedFiles embedded_files_in(std::string_view folder) {
  EmbeddedFiles files;
  for (const auto& [path, content] : embedded_files()) {
    if (path.starts_with(folder)) {
      files.emplace(path.substr(folder.size()), content);
    }
  }
  return files;
}

}  // namespace stackpin
