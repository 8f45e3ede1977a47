#include "bisect/minimize.hpp"

#include <algorithm>

#include "testing.hpp"

namespace stackpin {

TEST_CASE("minimize finds every set of members that fail only together") {
  const Names all = {"a", "b", "c", "d", "e", "f", "g"};
  for (unsigned bits = 1; bits < 1U << all.size(); ++bits) {
    Names needed;
    unsigned position = 0;
    std::ranges::copy_if(all, std::inserter(needed, needed.end()),
                         [&](const std::string&) { return ((bits >> position++) & 1U) != 0; });
    const auto keep_only = [&](const Names& part, const Names& /*current*/) {
      return std::ranges::includes(part, needed) ? std::optional(part) : std::nullopt;
    };
    const auto leave_out = [&](const Names& part, const Names& current) {
      Names rest;
      std::ranges::set_difference(current, part, std::inserter(rest, rest.end()));
      return keep_only(rest, current);
    };
    CHECK(minimize(all, {keep_only, leave_out}) == needed);
  }
}

}  // namespace stackpin
