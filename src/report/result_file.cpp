#include "report/result_file.hpp"

#include <fmt/core.h>

#include "util/temporary.hpp"

namespace stackpin {
namespace {

bool is_empty_or_starts_with(const fs::path& path, std::string_view start) {
  if (!fs::is_regular_file(path)) {
    return false;
  }
  const std::size_t size = fs::file_size(path);
  return size == 0 || File::open_to_read(path).read_at(0, std::min(start.size(), size)) == start;
}

}  // namespace

ResultFile::ResultFile(const Kind& kind, fs::path path, Format format)
    : m_option(kind.option), m_path(std::move(path)), m_format(std::move(format)) {
  if (m_path.empty()) {
    throw Error(Exit::bad_input, fmt::format("{} needs a file", kind.option),
                fmt::format("give one, as in `{} {}`", kind.option, kind.example));
  }
  // With its value forgotten, as in `audit --junit stack.toml`, it would take the input's place.
  if (fs::exists(m_path) && !is_empty_or_starts_with(m_path, kind.start)) {
    throw Error(Exit::bad_input,
                fmt::format("{} would replace {}, which is not {}", kind.option, m_path.string(),
                            kind.title),
                fmt::format("name a file of its own, such as {}", kind.example));
  }
  make_folders(m_path.parent_path());
  if (kind.marks_start) {
    write({.error = Error(Exit::undetermined, "the run did not finish")});
  }
}

void ResultFile::write(const Report& report) const {
  write_file(m_path, m_format(report));
}

}  // namespace stackpin
