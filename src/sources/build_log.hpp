#pragma once

#include "util/console.hpp"
#include "util/file.hpp"

namespace stackpin {

/// Keeps what a build prints, and shows its latest line every few seconds.
class BuildLog {
 public:
  /// Replaces an earlier log at `path`.
  explicit BuildLog(fs::path path);

  [[nodiscard]] ByteSink sink() {
    return [this](std::string_view piece) { add(piece); };
  }
  [[nodiscard]] const fs::path& path() const { return m_path; }

 private:
  void add(std::string_view piece);

  fs::path m_path;
  File m_file;
  /// What has come since the last line break.
  std::string m_open_line;
  Activity m_activity{"building"};
};

}  // namespace stackpin
