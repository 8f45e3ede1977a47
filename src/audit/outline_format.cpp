#include "audit/outline_format.hpp"

#include <fmt/core.h>
#include <zstd.h>

#include <memory>
#include <utility>

#include "audit/facts_json.hpp"
#include "util/error.hpp"

namespace stackpin {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Extent, offset, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outline, sha256, size, extents, extents_sha256, libraries)

namespace {

constexpr std::uint64_t largest_plain_size = 256'000'000;

Error damaged() {
  return {Exit::bad_input, "it is not an outline, or it is damaged"};
}

/// LEB128.
void put_number(std::uint64_t number, std::string& out) {
  for (; number >= 0x80; number >>= 7U) {
    out += static_cast<char>(number | 0x80U);
  }
  out += static_cast<char>(number);
}

std::string_view take(std::string_view& rest, std::uint64_t count) {
  if (count > rest.size()) {
    throw damaged();
  }
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

std::uint64_t take_number(std::string_view& rest) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(take(rest, 1)[0]);
    number |= (byte & 0x7fU) << shift;
    if (byte < 0x80) {
      return number;
    }
  }
  throw damaged();
}

/// Each hash is its distance from the one before. Two releases then have long runs in common.
void put_exports(const std::vector<std::uint64_t>& exports, std::string& out) {
  put_number(exports.size(), out);
  std::uint64_t last = 0;
  for (const std::uint64_t hash : exports) {
    put_number((hash >> spare_hash_bits) - last, out);
    last = hash >> spare_hash_bits;
  }
}

std::vector<std::uint64_t> take_exports(std::string_view& rest) {
  std::vector<std::uint64_t> exports;
  std::uint64_t last = 0;
  for (std::uint64_t left = take_number(rest); left > 0; --left) {
    last += take_number(rest);
    exports.push_back(last << spare_hash_bits);
  }
  return exports;
}

Outline parse_outline(std::string_view json, std::string_view symbols) {
  Outline outline;
  try {
    outline = nlohmann::json::parse(json).get<Outline>();
  } catch (const nlohmann::json::exception&) {
    throw damaged();
  }
  for (LibraryFacts& library : outline.libraries) {
    library.exports = take_exports(symbols);
  }
  std::uint64_t end = 0;
  for (const Extent& extent : outline.extents) {
    if (extent.offset < end || extent.offset >= outline.size || extent.size == 0 ||
        extent.size > outline.size - extent.offset) {
      throw damaged();
    }
    end = extent.offset + extent.size;
  }
  return outline;
}

}  // namespace

std::optional<std::string> pack_outline(Outline outline) {
  std::string symbols;
  for (LibraryFacts& library : outline.libraries) {
    put_exports(std::exchange(library.exports, {}), symbols);
  }
  std::string json;
  try {
    json = nlohmann::json(outline).dump();
  } catch (const nlohmann::json::type_error&) {
    return std::nullopt;
  }
  const std::string plain = fmt::format("{} {} {} {}\n{}{}", outline.sha256, facts_version,
                                        json.size(), symbols.size(), json, symbols);
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(
      ZSTD_compress2(context.get(), packed.data(), packed.size(), plain.data(), plain.size()));
  return packed;
}

std::optional<Outline> unpack_outline(std::string_view packed, const std::string& sha256) {
  // Its codes for failure are huge numbers too.
  const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  std::string plain(size <= largest_plain_size ? size : 0, '\0');
  if (ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size()) != size) {
    throw damaged();
  }
  for (std::string_view rest = plain; !rest.empty();) {
    const Strings head = split(trim(take(rest, rest.find('\n') + 1)), ' ');
    if (head.size() != 4) {
      throw damaged();
    }
    const std::string_view json = take(rest, parse_unsigned(head[2]).value_or(size));
    const std::string_view symbols = take(rest, parse_unsigned(head[3]).value_or(size));
    if (head[0] == sha256 && head[1] == std::to_string(facts_version)) {
      return parse_outline(json, symbols);
    }
  }
  return std::nullopt;
}

}  // namespace stackpin
