#include "bisect/minimize.hpp"

#include <algorithm>
#include <vector>

namespace stackpin {
namespace {

std::optional<Names> first_failing(const Names& current, std::size_t count,
                                   const Reductions::Attempt& attempt) {
  std::vector<Names> parts(count);
  std::size_t position = 0;
  for (const std::string& name : current) {
    parts[position++ * count / current.size()].insert(name);
  }
  for (const Names& part : parts) {
    if (auto smaller = attempt(part, current); smaller && smaller->size() < current.size()) {
      return smaller;
    }
  }
  return std::nullopt;
}

}  // namespace

Names minimize(Names failing, const Reductions& reductions) {
  std::size_t count = 2;
  while (failing.size() > 1) {
    count = std::clamp<std::size_t>(count, 2, failing.size());
    if (auto part = first_failing(failing, count, reductions.keep_only)) {
      failing = std::move(*part);
      count = 2;
    } else if (auto rest = first_failing(failing, count, reductions.leave_out)) {
      failing = std::move(*rest);
      --count;
    } else if (count < failing.size()) {
      count *= 2;
    } else {
      break;
    }
  }
  return failing;
}

}  // namespace stackpin
