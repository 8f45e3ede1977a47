#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stackpin {

/// Numbers with dots between them: a version of Python, glibc or a driver.
/// Missing parts count as zero, so 3.13 equals 3.13.0.
class Version {
 public:
  Version() = default;
  Version(std::initializer_list<std::uint64_t> parts) : m_parts(parts) {}

  static std::optional<Version> parse(std::string_view text);

  /// The numbers that `text` starts with: 2.41 for "2.41-12+deb13u5".
  static std::optional<Version> parse_prefix(std::string_view text);

  [[nodiscard]] std::size_t size() const { return m_parts.size(); }
  [[nodiscard]] std::uint64_t part(std::size_t index) const;

  /// The first two parts.
  [[nodiscard]] Version minor_series() const { return {part(0), part(1)}; }

  [[nodiscard]] std::string str() const;

  std::strong_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return (*this <=> other) == 0; }

 private:
  std::vector<std::uint64_t> m_parts;
};

}  // namespace stackpin
