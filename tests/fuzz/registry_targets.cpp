// The names of images, and what a registry answers.

#include "model/base_reference.hpp"
#include "model/image_reference.hpp"
#include "oci/manifest_reader.hpp"
#include "oci/oci_image.hpp"
#include "registry/challenge.hpp"
#include "store/url.hpp"
#include "target.hpp"
#include "util/sha256.hpp"

namespace stackpin::fuzz {
namespace {

void image_reference(const std::string& text) {
  const ImageReference image = ImageReference::parse(text);
  require(image.str() == text);
  must_accept([&] { require(ImageReference::parse(image.qualified()).path() == image.path()); });
}

void url(const std::string& text) {
  require(percent_decode(percent_encode(text)) == text);
  require(without_credentials(text).size() <= text.size());
  resolve_location("https://registry.example/v2/", text);
  refuse_unless(Url::parse(text).has_value());
}

/// An index, a manifest and a configuration. Then an image is put on the base that they describe.
void manifest(const std::string& input) {
  const Strings parts = parts_of(input, 3);
  const Base base = read_image(
      parts[0], {linux_amd64}, [&](const std::string&) { return parts[1]; },
      [&](const std::string&) { return parts[2]; });
  for (const Layer& layer : base.layers) {
    require(is_sha256_hex(layer.digest) && is_sha256_hex(layer.diff_id));
  }
  require_platform(base, linux_amd64);
  variable_of(base, "PATH");
  user_of(base);
  has_entrypoint(base);
  const Image image = make_image(base, {}, {.name = "demo"}, {{"PATH", "/opt/venv/bin", true}});
  must_accept([&] { require(layers_of_config(image.config).size() == base.layers.size()); });
}

}  // namespace

Parsers registry_parsers() {
  return {
      {"image-reference", image_reference},
      {"base-reference", [](const std::string& text) { BaseReference::parse(text); }},
      {"url", url},
      {"challenge",
       [](const std::string& text) { refuse_unless(!Challenge::parse(text).parameters.empty()); }},
      {"manifest", manifest}};
}

}  // namespace stackpin::fuzz
