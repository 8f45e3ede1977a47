#include "python/python_version.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "util/text.hpp"

namespace stackpin {
namespace {

bool starts_alike(const Version& version, const Version& prefix, std::size_t parts) {
  for (std::size_t i = 0; i < parts; ++i) {
    if (version.part(i) != prefix.part(i)) {
      return false;
    }
  }
  return true;
}

bool satisfies_one(const Version& version, std::string_view specifier) {
  const std::string_view op = specifier.substr(0, specifier.find_first_not_of("=<>!~"));
  const Version bound = release_of(specifier.substr(op.size()));
  const bool equal =
      specifier.ends_with(".*") ? starts_alike(version, bound, bound.size()) : version == bound;
  if (op == "~=") {
    return version >= bound &&
           starts_alike(version, bound, std::max<std::size_t>(bound.size(), 1) - 1);
  }
  if (op == "!=") {
    return !equal;
  }
  return (contains(op, "=") && equal) || (op.starts_with('<') && version < bound) ||
         (op.starts_with('>') && version > bound);
}

/// Its pre-release, post-release and development parts, as numbers that sort as PEP 440 has it.
std::array<std::int64_t, 4> stage_of(std::string_view version) {
  constexpr std::int64_t last = std::numeric_limits<std::int64_t>::max();
  const std::string text = lowercase(version.substr(0, version.find('+')));
  std::array<std::int64_t, 4> stage = {last, 0, -1, last};
  constexpr const char* digits = "0123456789";
  for (std::size_t at = text.find_first_of("abcdpr"); at != std::string::npos;) {
    const std::size_t end = std::min(text.find_first_of(".-_0123456789", at), text.size());
    const std::string word = text.substr(at, end - at);
    const std::size_t start = std::min(text.find_first_not_of(".-_", end), text.size());
    const auto number = static_cast<std::int64_t>(
        parse_unsigned(text.substr(start, text.find_first_not_of(digits, start) - start))
            .value_or(0));
    if (word == "dev") {
      stage[0] = stage[0] == last && stage[2] < 0 ? 0 : stage[0];
      stage[3] = number;
    } else if (word == "post" || word == "rev" || word == "r") {
      stage[2] = number;
    } else {
      stage[0] = std::min<unsigned char>(word[0], 'c');
      stage[1] = number;
    }
    at = text.find_first_of("abcdpr", end);
  }
  return stage;
}

Strings local_part_of(std::string_view version) {
  return split_words(lowercase(version.substr(std::min(version.find('+'), version.size()))),
                     "+.-_");
}

bool satisfies_one_exactly(std::string_view version, std::string_view specifier) {
  const std::string_view op = specifier.substr(0, specifier.find_first_not_of("=<>!~"));
  const std::string_view bound = specifier.substr(op.size());
  if (release_of(version) != release_of(bound) || bound.ends_with(".*")) {
    return satisfies_one(release_of(version), specifier);
  }
  const auto order = stage_of(version) <=> stage_of(bound);
  const bool equal =
      order == 0 && (!contains(bound, "+") || local_part_of(version) == local_part_of(bound));
  if (op == "!=") {
    return !equal;
  }
  return (contains(op, "=") && equal) || (op.starts_with('<') && order < 0) ||
         ((op.starts_with('>') || op == "~=") && order > 0);
}

}  // namespace

bool satisfies_exactly(std::string_view version, std::string_view specifiers) {
  return std::ranges::all_of(split_words(specifiers, ", "), [&](const std::string& specifier) {
    return satisfies_one_exactly(version, specifier);
  });
}

Version release_of(std::string_view version) {
  version = trim(version);
  return Version::parse_prefix(version.substr(version.starts_with('v') ? 1 : 0))
      .value_or(Version());
}

bool satisfies(std::string_view version, std::string_view specifiers) {
  return std::ranges::all_of(split_words(specifiers, ", "), [&](const std::string& specifier) {
    return satisfies_one(release_of(version), specifier);
  });
}

bool is_newer(std::string_view version, std::string_view other) {
  return std::pair(release_of(version), stage_of(version)) >
         std::pair(release_of(other), stage_of(other));
}

}  // namespace stackpin
