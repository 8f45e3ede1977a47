#include "formats/source_spelling.hpp"

#include <fmt/core.h>

#include "util/text.hpp"

namespace stackpin {

Source git_source(const std::string& address, const std::string& revision,
                  const std::string& subdirectory) {
  std::string url = address.substr(address.starts_with("git+") ? 4 : 0);
  url = url.substr(0, url.find_first_of("?#"));
  // git's short form, git@host:team/project.
  if (!contains(url, "://") && contains(url, ":")) {
    url = "ssh://" + url.replace(url.find(':'), 1, "/");
  }
  return Source::parse(fmt::format("git+{}{}{}", url, revision.empty() ? "" : "@" + revision,
                                   subdirectory.empty() ? "" : "#subdirectory=" + subdirectory));
}

Source archive_source(const std::string& address, const std::string& sha256,
                      const std::string& subdirectory) {
  Strings options = {sha256.empty() ? "" : "sha256=" + sha256,
                     subdirectory.empty() ? "" : "subdirectory=" + subdirectory};
  std::erase(options, "");
  return Source::parse(
      options.empty() ? address : address.substr(0, address.find('#')) + "#" + join(options, "&"));
}

Source local_source(const fs::path& path, const fs::path& folder) {
  return Source::parse((path.is_absolute()
                            ? path.lexically_relative(fs::absolute(folder / ".").lexically_normal())
                            : path)
                           .string());
}

}  // namespace stackpin
