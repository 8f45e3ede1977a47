#include "util/version.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace stackpin {

std::optional<Version> Version::parse(std::string_view text) {
  Version version;
  for (const std::string& piece : split(text, '.')) {
    const auto number = parse_unsigned(piece);
    if (!number) {
      return std::nullopt;
    }
    version.m_parts.push_back(*number);
  }
  return version;
}

std::optional<Version> Version::parse_prefix(std::string_view text) {
  text = text.substr(0, text.find_first_not_of("0123456789."));
  return parse(text.substr(0, text.find_last_not_of('.') + 1));
}

std::uint64_t Version::part(std::size_t index) const {
  return index < m_parts.size() ? m_parts[index] : 0;
}

std::string Version::str() const {
  std::string text;
  for (const std::uint64_t number : m_parts) {
    text += (text.empty() ? "" : ".") + std::to_string(number);
  }
  return text;
}

std::strong_ordering Version::operator<=>(const Version& other) const {
  for (std::size_t i = 0; i < std::max(size(), other.size()); ++i) {
    if (part(i) != other.part(i)) {
      return part(i) <=> other.part(i);
    }
  }
  return std::strong_ordering::equal;
}

}  // namespace stackpin
