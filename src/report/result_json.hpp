#pragma once

#include "report/results.hpp"
#include "util/json_reader.hpp"

namespace stackpin {

/// The members that a result adds to the report's object. Scripts depend on their names.
OrderedJson result_to_json(const Result& result);

/// Seconds, rounded as reports give them.
double to_milliseconds(double seconds);

}  // namespace stackpin
