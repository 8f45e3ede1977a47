#include "model/image_reference.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/sha256.hpp"
#include "util/text.hpp"

namespace stackpin {

bool is_repository_component(std::string_view text) {
  if (!is_word(text, "._-") || lowercase(text) != text || !is_alphanumeric(text.front()) ||
      !is_alphanumeric(text.back())) {
    return false;
  }
  const Strings separators = split_words(text, "abcdefghijklmnopqrstuvwxyz0123456789");
  return std::ranges::all_of(separators, [](const std::string& run) {
    return run == "." || run == "_" || run == "__" ||
           run.find_first_not_of('-') == std::string::npos;
  });
}

ImageReference ImageReference::parse(std::string_view text) {
  const auto require = [text](bool holds, const char* rule) {
    if (!holds) {
      throw Error(Exit::bad_input,
                  fmt::format("'{}' is not an image name", without_credentials(text)), rule);
    }
  };
  ImageReference reference;
  std::string_view rest = text;
  if (const std::size_t at = rest.find('@'); at != std::string_view::npos) {
    reference.digest = rest.substr(at + 1);
    rest = rest.substr(0, at);
    require(is_digest(reference.digest), "a digest is sha256: and 64 hexadecimal digits");
  }
  const std::string_view first = rest.substr(0, rest.find('/'));
  if (first != rest &&
      (first.find_first_of(".:") != std::string_view::npos || first == "localhost")) {
    reference.registry = first;
    rest.remove_prefix(first.size() + 1);
    const Strings host_and_port = split(first, ':');
    require(is_word(host_and_port[0], ".-") && is_alphanumeric(first.front()) &&
                (host_and_port.size() == 1 ||
                 (host_and_port.size() == 2 && parse_unsigned(host_and_port[1]))),
            "a registry is a host name and an optional port, with no https://");
  }
  if (const std::size_t colon = rest.find(':'); colon != std::string_view::npos) {
    reference.tag = rest.substr(colon + 1);
    rest = rest.substr(0, colon);
    require(is_word(reference.tag, "._-") && reference.tag.size() <= 128 &&
                reference.tag[0] != '.' && reference.tag[0] != '-',
            "a tag is up to 128 letters, digits, dots, dashes and underscores");
  }
  reference.repository = rest;
  require(reference.path().size() <= 255 &&
              std::ranges::all_of(split(rest, '/'), is_repository_component),
          "write a name in lower case, such as team/image:tag");
  return reference;
}

std::string ImageReference::str() const {
  return (registry.empty() ? "" : registry + "/") + repository + (tag.empty() ? "" : ":" + tag) +
         (digest.empty() ? "" : "@" + digest);
}

std::string ImageReference::qualified() const {
  return ImageReference{is_on_docker_hub() ? "docker.io" : registry, path(), tag, digest}.str();
}

bool ImageReference::is_on_docker_hub() const {
  return registry.empty() || registry == "docker.io" || registry == "index.docker.io";
}

std::string ImageReference::path() const {
  return is_on_docker_hub() && !contains(repository, "/") ? "library/" + repository : repository;
}

}  // namespace stackpin
