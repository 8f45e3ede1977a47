#include "python/indexes.hpp"

#include <algorithm>
#include "util/text.hpp"
#include "util/version.hpp"

namespace stackpin {

bool is_page_of_links(std::string_view index) {
  return index.ends_with(".html");
}

bool is_general_index(std::string_view index) {
  return index.ends_with("simple");
}

bool is_framework_index(std::string_view index) {
  const Strings steps = split_words(index, "/");
  return !is_general_index(index) && !is_page_of_links(index) &&
         (std::ranges::count(steps, "whl") > 0 ||
          (contains(index, "torch") && !build_of_index(index).empty()));
}

void order_indexes(std::span<std::string> indexes) {
  std::ranges::stable_sort(indexes, {}, [](const std::string& index) {
    // The public index has no more of a path than "/simple". A company's or a feed mostly has.
    const bool is_general = is_general_index(index);
    return std::pair(is_general, is_general && std::ranges::count(index, '/') == 3);
  });
}

std::string pip_option_for(const std::string& index) {
  return (is_page_of_links(index) ? "--find-links " : "--extra-index-url ") + index;
}

std::string build_of_index(std::string_view index) {
  const std::string_view last = index.substr(index.rfind('/') + 1);
  const auto is_numbered = [&](std::string_view prefix) {
    return last.starts_with(prefix) && Version::parse(last.substr(prefix.size())).has_value();
  };
  return std::string(last == "cpu" || is_numbered("cu") || is_numbered("rocm") ? last : "");
}

}  // namespace stackpin
