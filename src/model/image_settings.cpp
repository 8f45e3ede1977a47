#include "model/image_settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/file.hpp"

namespace stackpin {
namespace {

void require(bool holds, std::string_view text, const char* what, const std::string& hint) {
  if (!holds) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not {}", text, what), hint);
  }
}

bool is_within(const std::string& path, const std::string& folder) {
  return path == folder || path.starts_with(folder + "/");
}

}  // namespace

Owner Owner::parse(std::string_view text) {
  // Directory services and OpenShift give numbers of ten digits.
  constexpr std::uint64_t largest_id = UINT32_MAX;
  const Strings parts = split(text, ':');
  const std::uint64_t user = parse_unsigned(parts.front()).value_or(largest_id + 1);
  const std::uint64_t group = parse_unsigned(parts.back()).value_or(largest_id + 1);
  require(parts.size() <= 2 && std::max(user, group) <= largest_id, text, "an owner",
          "give the numbers of a user and a group, such as \"1000:1000\"");
  return {static_cast<std::uint32_t>(user), static_cast<std::uint32_t>(group)};
}

std::string Owner::str() const {
  return fmt::format("{}:{}", user, group);
}

std::optional<Strings> default_command(const ImageSettings& image, bool base_has_entrypoint) {
  if (image.cmd || (!image.entrypoint && base_has_entrypoint)) {
    return image.cmd;
  }
  return image.entrypoint && !image.entrypoint->empty() ? Strings() : Strings{"python3"};
}

bool is_search_path(std::string_view variable) {
  return variable == "PATH" || variable == "LD_LIBRARY_PATH";
}

std::string parse_one_line(std::string_view text) {
  require(std::ranges::none_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }),
          printable(text), "one line of text", "a Dockerfile cannot hold a line break or tab here");
  return std::string(text);
}

std::string parse_variable_name(std::string_view text) {
  require(is_word(text, "_") && !is_digit(text[0]), text, "the name of a variable",
          "use letters, digits and underscores");
  return std::string(text);
}

std::string parse_variable_value(std::string_view name, std::string_view text) {
  if (is_search_path(name)) {
    const Strings folders = split(text, ':');
    require(std::ranges::all_of(folders,
                                [](const std::string& folder) {
                                  return folder.starts_with('/') && !contains(folder, "$");
                                }),
            text, "a list of absolute folders",
            fmt::format("give only the folders to add: they go before the image's own {}", name));
  }
  return parse_one_line(text);
}

std::string parse_label_name(std::string_view text) {
  require(is_word(text, "._-/"), text, "the name of a label",
          "use letters, digits, dots and dashes");
  return std::string(text);
}

std::string parse_image_path(std::string_view text) {
  require(text.starts_with('/'), text, "an absolute path", "start it with a slash, as in /app");
  return fs::path("/" +
                  parse_one_line(text.substr(std::min(text.find_first_not_of('/'), text.size()))))
      .lexically_normal();
}

std::string parse_user(std::string_view text) {
  const Strings parts = split(text, ':');
  require(parts.size() <= 2 && is_word(parts.front(), "._-") && is_word(parts.back(), "._-"), text,
          "a user", "give a name or a number, and perhaps a group, as in \"1000:1000\"");
  return std::string(text);
}

std::string parse_copy_source(std::string_view text) {
  require(
      !text.empty() && !text.starts_with('/') && !text.starts_with('~') && !contains(text, "\\"),
      text, "a relative path",
      "write it from the stack file's folder, with forward slashes, since the lock records it");
  const std::string path = fs::path(parse_one_line(text)).lexically_normal();
  // The lock would hold "./~old" without its dot, and so be refused.
  require(!path.starts_with('~'), text, "a path that a lock can hold",
          "rename it, or copy the folder that it is in");
  return path.substr(0, path.find_last_not_of('/') + 1);
}

std::string parse_copy_destination(std::string_view text) {
  std::string path = parse_image_path(text);
  for (const std::string taken :
       {"/dev", "/proc", "/sys", "/var/run", "/opt/venv", "/opt/stackpin", "/opt/conda-forge"}) {
    require(!is_within(path, taken), text, "a place to copy to",
            fmt::format("{} is not yours to fill; use a folder such as /app", taken));
  }
  return path;
}

}  // namespace stackpin
