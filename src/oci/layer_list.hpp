#pragma once

#include <string>

#include "oci/oci_image.hpp"

namespace stackpin {

/// For a report: a JSON array of each platform's layers, from the bottom up.
std::string layers_as_json(const ImageSet& set);

}  // namespace stackpin
