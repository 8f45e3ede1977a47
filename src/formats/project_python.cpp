#include "formats/project_python.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "python/python_version.hpp"
#include "python/uv_workspace.hpp"
#include "util/error.hpp"

namespace stackpin {

bool allows_python(const std::string& specifiers, const Version& series) {
  // ">=3.10.4" allows 3.10, and so does "==3.10.4".
  constexpr std::uint64_t last_patch = 30;
  for (const std::string& range : split(replace_all(specifiers, "||", "|"), '|')) {
    for (std::uint64_t patch = 0; patch <= last_patch; ++patch) {
      if (satisfies(Version{3, series.part(1), patch}.str(), range)) {
        return true;
      }
    }
  }
  return false;
}

std::vector<Version> python_choices(const ProjectRequest& request, const std::string& specifiers) {
  if (request.python) {
    return {*request.python};
  }
  std::vector<Version> choices;
  for (const std::uint64_t minor : {13U, 12U, 11U, 10U, 9U, 8U, 14U, 15U}) {
    if (allows_python(specifiers, {3, minor})) {
      choices.push_back({3, minor});
    }
  }
  if (choices.empty()) {
    throw Error(Exit::bad_input,
                fmt::format("{} requires Python {}, which no series from 3.8 to 3.15 meets",
                            request.path.string(), specifiers),
                "loosen requires-python, or list its dependencies in a requirements file");
  }
  fs::path pin = request.folder() / ".python-version";
  if (!fs::exists(pin) && request.path.filename() == "pyproject.toml") {
    pin = uv_workspace_root(fs::absolute(request.path).lexically_normal().parent_path()) /
          pin.filename();
  }
  for (const std::string& line : split_lines(fs::is_regular_file(pin) ? read_user_text(pin) : "")) {
    // pyenv writes 3.11.9, and uv also cpython-3.11.9-linux-x86_64-gnu.
    const Version series =
        release_of(line.substr(std::min(line.find("3."), line.size()))).minor_series();
    if (!line.starts_with('#') && std::ranges::count(choices, series) > 0) {
      return {series};
    }
  }
  return choices;
}

}  // namespace stackpin
