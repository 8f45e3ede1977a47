#pragma once

#include <vector>

#include "formats/json.hpp"
#include "util/text.hpp"

namespace stackpin::cluster {

/// The records of our Python package, whatever a launcher put before them. A damaged one is left
/// out, and what it would have proven is then missed.
std::vector<OrderedJson> read_records(const Strings& lines);

}  // namespace stackpin::cluster
