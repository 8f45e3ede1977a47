#include "cluster/mpirun_tags.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace stackpin::cluster {
namespace {

/// The first "[JOB,RANK]<STREAM>:", as a view into `text`. Empty if there is none.
std::string_view first_tag(std::string_view text) {
  constexpr std::string_view out = "]<stdout>:";
  const std::size_t close = std::min(text.find(out), text.find("]<stderr>:"));
  const std::size_t open =
      close == std::string_view::npos ? std::string_view::npos : text.rfind('[', close);
  if (open == std::string_view::npos) {
    return {};
  }
  const std::string_view tag = text.substr(open, close + out.size() - open);
  // Open MPI 5 has an @ in the job's name, and ends the tag with a space.
  const bool has_space = contains(tag, "@") && text.substr(open + tag.size()).starts_with(' ');
  return text.substr(open, tag.size() + (has_space ? 1 : 0));
}

}  // namespace

Strings without_mpirun_tags(const Strings& lines) {
  Strings whole;
  // By tag.
  std::map<std::string_view, std::string> unfinished;
  for (std::string_view rest : lines) {
    std::string_view writer;
    for (std::string_view tag; !(tag = first_tag(rest)).empty(); writer = tag) {
      const std::size_t start = rest.find(tag);
      if (!writer.empty()) {
        unfinished[writer] += rest.substr(0, start);
      } else if (start > 0) {
        whole.emplace_back(rest.substr(0, start));
      }
      rest.remove_prefix(start + tag.size());
    }
    whole.push_back(std::exchange(unfinished[writer], "").append(rest));
  }
  for (const auto& [tag, text] : unfinished) {
    if (!text.empty()) {
      whole.push_back(text);
    }
  }
  return whole;
}

}  // namespace stackpin::cluster
