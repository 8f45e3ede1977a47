#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace stackpin {

struct GzipMember {
  std::string_view deflated;
  std::uint32_t crc32 = 0;
  /// Of the plain bytes.
  std::uint64_t size = 0;
};

/// Those of a stream that GzipWriter wrote. Throws if it is any other.
std::vector<GzipMember> gzip_members(std::string_view stream);

}  // namespace stackpin
