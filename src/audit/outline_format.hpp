#pragma once

#include <optional>
#include <string>
#include <vector>

#include "binary/package_facts.hpp"

namespace stackpin {

/// What spares the download of a large wheel: the facts of its libraries, and where the rest is
/// that a scan reads.
struct Outline {
  /// The wheel's.
  std::string sha256;
  std::uint64_t size = 0;
  /// See extents_without_libraries().
  std::vector<Extent> extents;
  /// Of those bytes, one extent after another.
  std::string extents_sha256;
  std::vector<LibraryFacts> libraries;
};

/// A zstd frame. Inside is a line with the wheel's hash, the facts_version and two sizes, and then
/// that much JSON and that much of symbols. One frame may hold several such outlines in a row.
/// Nothing where a name is not UTF-8.
std::optional<std::string> pack_outline(Outline outline);

/// That of one wheel, in this facts_version. Throws if the file is damaged.
std::optional<Outline> unpack_outline(std::string_view packed, const std::string& sha256);

}  // namespace stackpin
