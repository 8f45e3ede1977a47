// Single values, and the encodings of text.

#include <algorithm>

#include "audit/cuda_requirement.hpp"
#include "hardware/gpu_code.hpp"
#include "hardware/gpu_list.hpp"
#include "model/libraries.hpp"
#include "model/matrix.hpp"
#include "model/stack.hpp"
#include "model/wheel_choice.hpp"
#include "python/python_version.hpp"
#include "python/requirement.hpp"
#include "python/wheel_name.hpp"
#include "store/cache_usage.hpp"
#include "target.hpp"
#include "util/base64.hpp"
#include "util/characters.hpp"

namespace stackpin::fuzz {
namespace {

/// A lock holds the normal form, so reading that again must change nothing.
Parser normalizer(const std::function<std::string(std::string_view)>& normalize) {
  return [normalize](const std::string& text) {
    const std::string normal = normalize(text);
    must_accept([&] { require(normalize(normal) == normal); });
  };
}

void version(const std::string& text) {
  release_of(text);
  const std::optional<Version> prefix = Version::parse_prefix(text);
  require(!prefix || Version::parse(prefix->str()) == prefix);
  refuse_unless(Version::parse(text).has_value());
}

void satisfaction(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  refuse_unless(satisfies(parts[0], parts[1]));
}

void wheel_name(const std::string& text) {
  rank_wheel(text, {{3, 13}, linux_amd64, {2, 41}});
  refuse_unless(WheelName::parse(text).has_value());
  require(text.find_first_of("/ \"'\n") == std::string::npos);
}

void gpu_images(const std::string& text) {
  const std::vector<GpuImage> images = parse_images(text);
  require(parse_images(format_images(images)).size() == images.size());
  refuse_unless(count_generations(images) > 0);
}

void cuda_requirement(const std::string& text) {
  std::vector<Finding> findings;
  check_cuda_requirement({.driver = "550", .cuda_requirement = text}, findings);
  refuse_unless(!findings.empty());
}

void cell_choice(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  const std::vector<Cell> cells = {{"a", {{"python", "3.12"}}}, {"b", {{"python", "3.13"}}}};
  const std::vector<std::size_t> chosen = CellChoice{split_words(parts[0]), parts[1]}.apply(cells);
  require(!chosen.empty() && std::ranges::max(chosen) < cells.size());
}

void encoded_text(const std::string& bytes) {
  require(printable(bytes).find_first_of("\x1b\r") == std::string::npos);
  const std::string text = decode_text(bytes);
  require(is_utf8(text) && !contains(text, "\r"));
}

void base64(const std::string& text) {
  require(base64_decode(base64_encode(text)) == text);
  refuse_unless(base64_decode(text).has_value());
}

}  // namespace

Parsers word_parsers() {
  return {
      {"version", version},
      {"satisfies", satisfaction},
      {"wheel-name", wheel_name},
      {"gpu-list", [](const std::string& text) { require(!parse_gpus(text).empty()); }},
      {"gpu-images", gpu_images},
      {"cuda-requirement", cuda_requirement},
      {"cell-choice", cell_choice},
      {"text", encoded_text},
      {"base64", base64},
      {"size", [](const std::string& text) { human_size(parse_size(text)); }},
      {"gpu", normalizer([](std::string_view text) { return Gpu::parse(text).name; })},
      {"python", normalizer([](std::string_view text) { return parse_python(text).str(); })},
      {"glibc", normalizer([](std::string_view text) { return parse_glibc(text).str(); })},
      {"owner", normalizer([](std::string_view text) { return Owner::parse(text).str(); })},
      {"driver", normalizer(parse_driver)},
      {"specifiers", normalizer(parse_specifiers)},
      {"library-version", normalizer(parse_library_version)},
      {"conda-spec", normalizer(parse_conda_spec)},
      {"index", normalizer(parse_index)},
      {"tag", normalizer(parse_tag_pattern)},
      {"copy-source", normalizer(parse_copy_source)},
      {"copy-destination", normalizer(parse_copy_destination)},
  };
}

}  // namespace stackpin::fuzz
