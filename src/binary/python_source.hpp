#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stackpin {

/// A larger file is generated data, and is taken to import nothing.
inline constexpr std::uint64_t largest_python_source = std::uint64_t{8} << 20U;

/// Whether a file in site-packages decides what Python imports.
bool is_python_source(std::string_view path);

/// A raw deflate stream, which is how a wheel holds its sources already.
std::string pack_source(std::string_view text);

}  // namespace stackpin
