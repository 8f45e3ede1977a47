#include "binary/fatbin.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "binary/decompress.hpp"
#include "binary/elf.hpp"

// NVIDIA does not publish this format. docs/audit.md gives the layout, as measured.

namespace stackpin {
namespace {

using namespace std::string_view_literals;

// The magic number, version 1, and a header of 16 bytes.
constexpr auto fatbin_start = "\x50\xed\x55\xba\x01\x00\x10\x00"sv;
constexpr std::size_t fatbin_header_size = 16;
constexpr std::size_t entry_header_size = 64;

constexpr std::uint64_t lz4_flag = 0x2000;
constexpr std::uint64_t zstd_flag = 0x8000;
constexpr std::uint64_t suffix_a_flag = 0x100000;
constexpr std::uint64_t suffix_f_flag = 0x200000;

// Stubs are a few kilobytes, so what is far larger has kernels and need not be decompressed.
constexpr std::uint64_t largest_stub = std::uint64_t{64} * 1024;

struct Entry {
  GpuImage image;
  std::optional<Codec> codec;
  std::string_view payload;
  std::uint64_t plain_size = 0;
};

GpuImage describe_image(const Bytes& header) {
  const std::uint64_t flags = header.u64(0x28);
  const unsigned kind = header.u16(0);
  if (kind != 1 && kind != 2) {
    return {.kind = kind == 8 ? GpuImage::Kind::lto : GpuImage::Kind::other};
  }
  GpuImage image = {.kind = kind == 1 ? GpuImage::Kind::ptx : GpuImage::Kind::cubin,
                    .arch = header.u32(0x1c),
                    .ptx_isa = kind == 1 ? (10U * header.u16(0x1a)) + header.u16(0x18) : 0,
                    .zstd = (flags & zstd_flag) != 0};
  if ((flags & (suffix_a_flag | suffix_f_flag)) != 0) {
    image.suffix = (flags & suffix_a_flag) != 0 ? 'a' : 'f';
  }
  return image;
}

/// The entries of the fatbin that starts `bytes`, which is moved past it. Nothing, if they do not
/// fill its declared size exactly. `entries_read` counts them either way.
std::optional<std::vector<Entry>> take_fatbin(std::string_view& bytes, std::size_t& entries_read) {
  if (!bytes.starts_with(fatbin_start) || bytes.size() < fatbin_header_size ||
      Bytes(bytes).u64(8) > bytes.size() - fatbin_header_size) {
    return std::nullopt;
  }
  const std::uint64_t size = Bytes(bytes).u64(8);
  std::vector<Entry> entries;
  for (std::string_view rest = bytes.substr(fatbin_header_size, size); !rest.empty();) {
    const Bytes header(rest);
    if (rest.size() < entry_header_size || header.u32(4) < entry_header_size ||
        header.u32(4) > rest.size() || header.u64(8) > rest.size() - header.u32(4)) {
      return std::nullopt;
    }
    Entry entry = {describe_image(header), std::nullopt, rest.substr(header.u32(4), header.u64(8)),
                   header.u64(8)};
    rest.remove_prefix(header.u32(4) + entry.payload.size());
    if ((header.u64(0x28) & (lz4_flag | zstd_flag)) != 0) {
      entry.codec = (header.u64(0x28) & zstd_flag) != 0 ? Codec::zstd : Codec::lz4_block;
      entry.payload = entry.payload.substr(0, header.u32(0x10));
      entry.plain_size = header.u64(0x38);
    }
    entries.push_back(std::move(entry));
    ++entries_read;
  }
  bytes.remove_prefix(fatbin_header_size + size);
  return entries;
}

bool is_runnable(const Entry& entry) {
  return entry.image.kind == GpuImage::Kind::cubin || entry.image.kind == GpuImage::Kind::ptx;
}

bool defines_kernel(const Entry& entry) {
  if (!is_runnable(entry)) {
    return false;
  }
  const std::string inflated =
      entry.codec ? decompress_start(*entry.codec, entry.payload, entry.plain_size) : "";
  const std::string_view code = entry.codec ? std::string_view(inflated) : entry.payload;
  if (code.size() != entry.plain_size) {
    throw malformed("compressed GPU code in it is cut short");
  }
  return entry.image.kind == GpuImage::Kind::ptx ? contains(code, ".entry")
                                                 : Elf(code).defines_kernel();
}

/// nvcc's headers agree with the PTX in them. Other generators' need not: TensorFlow labels PTX
/// for sm_90a, which no later GPU can load, as plain sm_90.
void take_suffix_from_ptx(Entry& entry) {
  constexpr std::size_t enough_for_the_target = 1024;
  constexpr unsigned first_with_a_suffix = 90;
  if (entry.image.kind != GpuImage::Kind::ptx || entry.image.arch < first_with_a_suffix) {
    return;
  }
  try {
    const std::string start =
        entry.codec ? decompress_start(*entry.codec, entry.payload, enough_for_the_target)
                    : std::string(entry.payload.substr(0, enough_for_the_target));
    for (const char suffix : {'a', 'f'}) {
      if (contains(start, ".target sm_" + std::to_string(entry.image.arch) + suffix)) {
        entry.image.suffix = suffix;
      }
    }
  } catch (const Error&) {
    entry.image = {};
  }
}

CodeContainer describe_fatbin(const std::vector<Entry>& entries, bool look_for_stubs) {
  CodeContainer fatbin;
  std::ranges::transform(entries, std::back_inserter(fatbin.images), &Entry::image);
  const auto is_surely_code = [&](const Entry& entry) {
    return entry.image.kind == GpuImage::Kind::other ||
           (is_runnable(entry) && (!look_for_stubs || entry.plain_size > largest_stub));
  };
  fatbin.has_kernels =
      std::ranges::any_of(entries, is_surely_code) || std::ranges::any_of(entries, defines_kernel);
  return fatbin;
}

}  // namespace

std::vector<CodeContainer> read_fatbins(std::string_view section) {
  std::vector<CodeContainer> fatbins;
  std::size_t entries_read = 0;
  for (std::size_t start = 0;
       (start = section.find_first_not_of('\0')) != std::string_view::npos;) {
    section.remove_prefix(start);
    const auto entries = take_fatbin(section, entries_read);
    if (!entries) {
      throw malformed("one of its CUDA fatbins is damaged or cut short");
    }
    fatbins.push_back(describe_fatbin(*entries, true));
  }
  return fatbins;
}

std::vector<CodeContainer> search_fatbins(std::string_view section) {
  std::vector<CodeContainer> fatbins;
  // False starts that lie within one another would each be followed to the end.
  const std::size_t entry_budget = 4 * (section.size() / entry_header_size);
  std::size_t entries_read = 0;
  while (!section.empty()) {
    if (entries_read > entry_budget) {
      throw malformed("its CUDA fatbins overlap");
    }
    const void* hit =
        memmem(section.data(), section.size(), fatbin_start.data(), fatbin_start.size());
    if (hit == nullptr) {
      break;
    }
    section.remove_prefix(static_cast<std::size_t>(static_cast<const char*>(hit) - section.data()));
    // Code that was embedded by hand, rather than by the compiler, is no stub.
    if (auto entries = take_fatbin(section, entries_read)) {
      std::ranges::for_each(*entries, take_suffix_from_ptx);
      fatbins.push_back(describe_fatbin(*entries, false));
    } else {
      section.remove_prefix(fatbin_start.size());
    }
  }
  return fatbins;
}

}  // namespace stackpin
