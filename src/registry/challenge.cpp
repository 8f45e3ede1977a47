#include "registry/challenge.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace stackpin {
namespace {

/// Takes one value, quoted or not, from the start of `text`.
std::string take_value(std::string_view& text) {
  std::string value;
  const bool is_quoted = text.starts_with('"');
  std::size_t at = is_quoted ? 1 : 0;
  for (; at < text.size() && text[at] != (is_quoted ? '"' : ','); ++at) {
    at += is_quoted && text[at] == '\\' && at + 1 < text.size() ? 1 : 0;
    value += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return value;
}

}  // namespace

Challenge Challenge::parse(std::string_view header) {
  std::map<std::string, Challenge> offered;
  std::string scheme;
  while (header.find_first_not_of(", ") != std::string_view::npos) {
    header.remove_prefix(header.find_first_not_of(", "));
    const std::string word = lowercase(header.substr(0, header.find_first_of("=, ")));
    header.remove_prefix(word.size());
    if (header.starts_with('=')) {
      header.remove_prefix(1);
      offered[scheme].parameters[word] = take_value(header);
    } else {
      offered[word].scheme = scheme = word;
    }
  }
  return offered[offered.contains("bearer") ? "bearer" : "basic"];
}

}  // namespace stackpin
