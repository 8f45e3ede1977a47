#pragma once

#include <map>
#include <string>

#include "oci/layer.hpp"

// What a manifest says of a layer beyond its digest. docs/registries.md gives the format.

namespace stackpin {

using Annotations = std::map<std::string, std::string>;

/// Without `is_ours`, there is no seal, and so no other build takes it.
Annotations annotations_of(const Layer& layer, bool is_ours);

/// Fills in what an image that is built on the layer passes on.
void read_annotations(const Annotations& annotations, Layer& layer);

/// Fills in the rest, if the seal holds. `description` is what the image's history says.
void borrow_if_sealed(const Annotations& annotations, const std::string& description, Layer& layer);

}  // namespace stackpin
