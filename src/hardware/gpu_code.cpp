#include "hardware/gpu_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "util/text.hpp"

namespace stackpin {

std::string GpuImage::str() const {
  const std::string target = std::to_string(arch) + (suffix != 0 ? std::string(1, suffix) : "");
  const char* codec = zstd ? "+zstd" : "";
  switch (kind) {
    case Kind::cubin:
      return fmt::format("sm_{}{}", target, codec);
    case Kind::ptx:
      return fmt::format("compute_{}@{}.{}{}", target, ptx_isa / 10, ptx_isa % 10, codec);
    case Kind::amd:
      return processor;
    case Kind::lto:
      return "lto";
    case Kind::other:
      break;
  }
  return "other";
}

GpuImage GpuImage::parse(std::string_view text) {
  if (text.starts_with("gfx") || text == "amdgcnspirv") {
    return {.kind = Kind::amd, .processor = std::string(text)};
  }
  Strings parts = split_words(text, "_@.+");
  GpuImage image = {.kind = text == "lto" ? Kind::lto : Kind::other,
                    .zstd = text.ends_with("+zstd")};
  parts.resize(4);
  if (parts[1].ends_with('a') || parts[1].ends_with('f')) {
    image.suffix = parts[1].back();
    parts[1].pop_back();
  }
  const auto number = [&](std::size_t index) {
    return static_cast<unsigned>(parse_unsigned(parts[index]).value_or(0));
  };
  image.arch = number(1);
  if (parts[0] == "sm" && image.arch > 0) {
    image.kind = Kind::cubin;
  } else if (parts[0] == "compute" && image.arch > 0) {
    image.kind = Kind::ptx;
    image.ptx_isa = (10 * number(2)) + number(3);
  }
  return image;
}

std::string format_images(std::vector<GpuImage> images) {
  std::ranges::sort(images);
  Strings words;
  std::ranges::transform(images, std::back_inserter(words), &GpuImage::str);
  return join(words, " ");
}

std::vector<GpuImage> parse_images(std::string_view text) {
  std::vector<GpuImage> images;
  std::ranges::transform(split_words(text), std::back_inserter(images), GpuImage::parse);
  return images;
}

std::size_t count_generations(const std::vector<GpuImage>& images) {
  std::set<std::string> generations;
  for (const GpuImage& image : images) {
    if (image.kind == GpuImage::Kind::cubin || image.kind == GpuImage::Kind::amd) {
      generations.insert(image.processor + std::to_string(image.arch / 10));
    }
  }
  return generations.size();
}

}  // namespace stackpin
