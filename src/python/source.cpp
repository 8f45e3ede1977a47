#include "python/source.hpp"

#include <array>

#include "util/error.hpp"
#include "util/file.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

constexpr std::string_view git_prefix = "git+";

void require(bool holds, const char* cause, const char* hint) {
  if (!holds) {
    throw Error(Exit::bad_input, cause, hint);
  }
}

/// Where the @ of a git revision is. One before the path belongs to a user's name.
std::size_t revision_mark(std::string_view address) {
  return address.find('@', address.find('/', address.find("://") + 3));
}

void check_address(std::string_view text, bool is_git) {
  const std::string_view rest = text.substr(text.find("://") + 3);
  const std::string_view authority = rest.substr(0, rest.find('/'));
  const std::string_view user =
      contains(authority, "@") ? authority.substr(0, authority.rfind('@')) : "";
  const bool is_ssh = text.starts_with("git+ssh://");
  require((user.empty() || (is_ssh && !contains(user, ":"))) && !contains(text, "?"),
          "its address may hold no login or query, since the lock records it",
          "put the login in ~/.netrc, or in git's credential helper");
  const std::string_view scheme = text.substr(0, text.find("://"));
  require(scheme != "file", "it names a folder of one machine",
          "write a path from the stack file's folder; in a conda environment, take `pip list "
          "--format=freeze` for `pip freeze`");
  require(is_git ? is_ssh || scheme == "git+https" || scheme == "git+http" || scheme == "git+file"
                 : scheme == "https" || scheme == "http",
          "its address is of a kind that is not read",
          "write https://, git+https://, git+ssh://, or a path from the stack file's folder");
  require(is_word(text, "./:_-+%~@#=&,") && !authority.starts_with('-'),
          "its address holds a character that must be percent-encoded", "copy it again");
}

}  // namespace

Source Source::parse(std::string_view text) {
  require(!text.starts_with("git@"), "that is git's short form of an address",
          "write git+ssh://git@host/team/project.git");
  if (!contains(text, "://")) {
    const std::string_view path = text.substr(text.starts_with("file:") ? 5 : 0);
    require(
        !path.empty() && !path.starts_with('/') && !path.starts_with('~') && !contains(path, "\\"),
        "its path is not a relative one",
        "write it from the stack file's folder, with forward slashes, since the lock records it");
    const std::string normal = fs::path(path).lexically_normal();
    return {Kind::path, (normal.starts_with('.') ? "" : "./") +
                            normal.substr(0, normal.find_last_not_of('/') + 1)};
  }
  Source source = {text.starts_with(git_prefix) ? Kind::git : Kind::url, std::string(text)};
  check_address(text, source.kind == Kind::git);
  require(
      source.kind == Kind::git || !(source.address().ends_with(".git") || contains(text, ".git@")),
      "it is the address of a git repository", "put git+ before it");
  require(!source.revision().starts_with('-'), "its revision starts with a dash",
          "name a branch, a tag or a commit");
  require(!contains(source.option("subdirectory"), "..") &&
              !source.option("subdirectory").starts_with('/'),
          "its subdirectory lies outside it", "give a path from the top of the source");
  return source;
}

std::string Source::address() const {
  if (kind == Kind::path || kind == Kind::sdist) {
    return location;
  }
  const std::string text = location.substr(0, location.find('#'));
  return kind == Kind::git ? text.substr(0, revision_mark(text)).substr(git_prefix.size()) : text;
}

std::string Source::revision() const {
  const std::string text = location.substr(0, location.find('#'));
  const std::size_t mark = kind == Kind::git ? revision_mark(text) : std::string::npos;
  return mark == std::string::npos ? "" : percent_decode(text.substr(mark + 1));
}

std::string Source::option(std::string_view key) const {
  if (kind != Kind::path && contains(location, "#")) {
    for (const std::string& pair : split(location.substr(location.find('#') + 1), '&')) {
      if (pair.starts_with(std::string(key) + "=")) {
        return percent_decode(pair.substr(key.size() + 1));
      }
    }
  }
  return "";
}

const char* name_of(Source::Kind kind) {
  constexpr std::array names = {"sdist", "git", "url", "path"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace stackpin
