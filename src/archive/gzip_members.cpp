#include "archive/gzip_members.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>

#include "binary/bytes.hpp"
#include "util/interrupt.hpp"

namespace stackpin {

std::vector<GzipMember> gzip_members(std::string_view stream) {
  constexpr std::size_t header_size = 10;
  constexpr std::size_t trailer_size = 8;
  constexpr int gzip_only = 16;
  z_stream state{};
  if (inflateInit2(&state, MAX_WBITS + gzip_only) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> guard(&state, inflateEnd);
  std::vector<Bytef> discarded(std::size_t{256} * 1024);
  std::vector<GzipMember> members;
  while (!stream.empty()) {
    // Nothing says where a member ends but its own last block.
    inflateReset(&state);
    state.next_in = reinterpret_cast<const Bytef*>(stream.data());
    int result = Z_OK;
    while (result == Z_OK) {
      throw_if_interrupted();
      state.avail_in =
          static_cast<uInt>(std::min(stream.size() - state.total_in, discarded.size()));
      state.next_out = discarded.data();
      state.avail_out = static_cast<uInt>(discarded.size());
      result = inflate(&state, Z_NO_FLUSH);
    }
    const bool has_flags = result == Z_STREAM_END && stream[3] != 0;
    if (result != Z_STREAM_END || has_flags) {
      throw malformed("it is not a gzip stream of stackpin's");
    }
    members.push_back({stream.substr(header_size, state.total_in - header_size - trailer_size),
                       Bytes(stream).u32(state.total_in - trailer_size), state.total_out});
    stream.remove_prefix(state.total_in);
  }
  return members;
}

}  // namespace stackpin
