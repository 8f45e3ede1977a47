#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stackpin {

/// The code of one compilation for one architecture.
struct GpuImage {
  enum class Kind : std::uint8_t {
    cubin,
    ptx,
    amd,
    /// Input to a link step, which no GPU runs.
    lto,
    /// A kind that this release does not know.
    other,
  };

  Kind kind = Kind::other;
  /// 90 for sm_90.
  unsigned arch = 0;
  /// 'a' (this architecture alone), 'f' (its family) or 0.
  char suffix = 0;
  /// 87 for PTX ISA 8.7.
  unsigned ptx_isa = 0;
  bool zstd = false;
  /// For AMD: "gfx942".
  std::string processor;

  /// "sm_90a", "compute_120@8.7", "sm_80+zstd", "gfx942", "lto" or "other".
  [[nodiscard]] std::string str() const;

  /// What it cannot read is Kind::other, so facts from a later release stay readable.
  static GpuImage parse(std::string_view text);

  auto operator<=>(const GpuImage&) const = default;
};

/// The images of one fatbin or bundle as text: sorted, with spaces between them.
std::string format_images(std::vector<GpuImage> images);
std::vector<GpuImage> parse_images(std::string_view text);

/// How many GPU generations the images have machine code for.
std::size_t count_generations(const std::vector<GpuImage>& images);

}  // namespace stackpin
