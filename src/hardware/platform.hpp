#pragma once

#include <string_view>

namespace stackpin {

/// An image's operating system and processor, with each tool's word for the processor.
struct Platform {
  std::string_view name;     ///< linux/amd64
  std::string_view arch;     ///< amd64, for OCI and Debian
  std::string_view machine;  ///< x86_64, for wheels and uv

  /// Throws an Error with the nearest valid spelling.
  static Platform parse(std::string_view text);

  bool operator==(const Platform&) const = default;
};

inline constexpr Platform linux_amd64 = {"linux/amd64", "amd64", "x86_64"};
inline constexpr Platform linux_arm64 = {"linux/arm64", "arm64", "aarch64"};

#ifdef __aarch64__
inline constexpr Platform native_platform = linux_arm64;
#else
inline constexpr Platform native_platform = linux_amd64;
#endif

}  // namespace stackpin
