#include "sources/build_log.hpp"

#include "util/text.hpp"

namespace stackpin {

BuildLog::BuildLog(fs::path path) : m_path(std::move(path)), m_file(File::open_to_append(m_path)) {
  m_file.truncate();
}

void BuildLog::add(std::string_view piece) {
  m_open_line += piece;
  // Whole lines, so that no login is split.
  const std::size_t length = m_open_line.rfind('\n') + 1;
  const std::string lines = without_credentials(m_open_line.substr(0, length));
  m_open_line.erase(0, length);
  m_file.write(lines);
  // A compiler marks the source that it quotes with a bar.
  if (const std::string last = last_lines(lines, 1); !contains(last, "| ")) {
    m_activity.set_detail(last);
  }
}

}  // namespace stackpin
