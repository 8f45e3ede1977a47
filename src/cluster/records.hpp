#pragma once

#include <vector>

#include "cluster/collective_log.hpp"
#include "formats/json.hpp"

namespace stackpin::cluster {

/// A record of our Python package, from a line that has the mark. None if it is damaged.
std::optional<OrderedJson> read_record(std::string_view line);

/// None if there is no plan among the records.
std::optional<CollectiveRun> read_own_run(const std::vector<OrderedJson>& records);

}  // namespace stackpin::cluster
