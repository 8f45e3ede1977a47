#include "cluster/log_lines.hpp"

#include <algorithm>
#include <map>

#include "util/text.hpp"

namespace stackpin::cluster {
namespace {

/// The first "[JOB,RANK]<STREAM>:", as a view into `text`. Empty if there is none.
std::string_view first_tag(std::string_view text) {
  constexpr std::string_view out = "]<stdout>:";
  std::size_t close = text.find("]<std");
  while (close != std::string_view::npos && !text.substr(close).starts_with(out) &&
         !text.substr(close).starts_with("]<stderr>:")) {
    close = text.find("]<std", close + 1);
  }
  const std::size_t open =
      close == std::string_view::npos ? std::string_view::npos : text.rfind('[', close);
  if (open == std::string_view::npos) {
    return {};
  }
  const std::string_view tag = text.substr(open, close + out.size() - open);
  // Open MPI 5 has an @ in the job's name, and ends the tag with a space.
  const bool has_space = contains(tag, "@") && text.substr(open + tag.size()).starts_with(' ');
  return text.substr(open, tag.size() + (has_space ? 1 : 0));
}

std::string without_colours(std::string_view line) {
  std::string plain;
  for (std::size_t at = 0; (at = line.find("\x1b[")) != std::string_view::npos;) {
    plain += line.substr(0, at);
    line.remove_prefix(std::min(line.find_first_not_of("0123456789;", at + 2), line.size() - 1) +
                       1);
  }
  return plain.append(line);
}

/// Drops what kubectl and srun put before a line.
std::string_view without_prefixes(std::string_view line) {
  for (std::string_view rest = trim(line);;) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    const bool is_prefix =
        (word.starts_with("[pod/") && word.ends_with(']')) ||
        (word.ends_with(':') && parse_unsigned(word.substr(0, word.size() - 1))) ||
        (word.size() >= 20 && is_digit(word[0]) && word[10] == 'T' && word[13] == ':');
    if (!is_prefix) {
      return rest;
    }
    rest = trim(rest.substr(word.size()));
  }
}

}  // namespace

void for_each_log_line(std::string_view text, const std::function<void(std::string_view)>& take) {
  const auto give = [&](std::string_view whole) {
    const bool has_colours = contains(whole, "\x1b[");
    const std::string plain = has_colours ? without_colours(whole) : "";
    if (const std::string_view line = without_prefixes(has_colours ? plain : whole);
        !line.empty()) {
      take(line);
    }
  };
  // By tag.
  std::map<std::string_view, std::string> unfinished;
  while (!text.empty()) {
    std::string_view rest = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(rest.size() + 1, text.size()));
    std::string_view writer;
    for (std::string_view tag; !(tag = first_tag(rest)).empty(); writer = tag) {
      const auto start = static_cast<std::size_t>(tag.data() - rest.data());
      if (writer.empty()) {
        give(rest.substr(0, start));
      } else {
        unfinished[writer] += rest.substr(0, start);
      }
      rest.remove_prefix(start + tag.size());
    }
    if (const auto start = unfinished.extract(writer)) {
      give(start.mapped().append(rest));
    } else {
      give(rest);
    }
  }
  for (const auto& [tag, piece] : unfinished) {
    give(piece);
  }
}

}  // namespace stackpin::cluster
