#include "oci/layer_record.hpp"

#include <fmt/core.h>

#include "util/sha256.hpp"

namespace stackpin {
namespace {

constexpr const char* toc_annotation = "containerd.io/snapshot/stargz/toc.digest";

std::string annotation(const Annotations& annotations, const char* key) {
  return annotations.contains(key) ? annotations.at(key) : "";
}

/// A checksum, not a signature. It fails where a tool has changed the layer and kept its record.
std::string seal_of(const Layer& layer) {
  return sha256_hex(fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}", layer.inputs, layer.parts,
                                layer.format, layer.digest, layer.diff_id, layer.size,
                                layer.media_type, layer.toc, layer.description));
}

}  // namespace

Annotations annotations_of(const Layer& layer, bool is_ours) {
  Annotations annotations = {{"stackpin.inputs", layer.inputs},
                             {toc_annotation, layer.toc.empty() ? "" : "sha256:" + layer.toc}};
  if (is_ours && !layer.inputs.empty()) {
    annotations.insert({{"stackpin.parts", layer.parts},
                        {"stackpin.format", layer.format},
                        {"stackpin.seal", seal_of(layer)}});
  }
  std::erase_if(annotations, [](const auto& entry) { return entry.second.empty(); });
  return annotations;
}

void read_annotations(const Annotations& annotations, Layer& layer) {
  const std::string toc = annotation(annotations, toc_annotation);
  layer.toc = is_digest(toc) ? hex_of(toc) : "";
  layer.inputs = annotation(annotations, "stackpin.inputs");
}

void borrow_if_sealed(const Annotations& annotations, const std::string& description,
                      Layer& layer) {
  layer.format = annotation(annotations, "stackpin.format");
  layer.parts = annotation(annotations, "stackpin.parts");
  layer.description = description;
  layer.is_borrowed = annotation(annotations, "stackpin.seal") == seal_of(layer);
}

}  // namespace stackpin
