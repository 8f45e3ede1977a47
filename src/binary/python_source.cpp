#include "binary/python_source.hpp"

#include <zlib.h>

#include <new>

namespace stackpin {

bool is_python_source(std::string_view path) {
  return path.ends_with(".py") || path.ends_with(".pth") ||
         path.ends_with(".dist-info/entry_points.txt");
}

std::string pack_source(std::string_view text) {
  std::string packed(compressBound(text.size()), '\0');
  uLongf size = packed.size();
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED) != Z_OK) {
    throw std::bad_alloc();
  }
  // zlib's own wrapping is two bytes before the stream, and four after it.
  return packed.substr(2, size - 6);
}

}  // namespace stackpin
