#include "python/python_version.hpp"

#include <algorithm>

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

}  // namespace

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

}  // namespace stackpin
