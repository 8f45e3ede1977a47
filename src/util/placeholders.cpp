#include "util/placeholders.hpp"

#include <fmt/core.h>

#include "util/error.hpp"

namespace stackpin {

std::string fill_placeholders(std::string_view text, std::string_view scope,
                              const std::function<std::string(std::string_view)>& value_of) {
  const std::string opening = fmt::format("{{{}.", scope);
  std::string filled;
  for (std::size_t start = text.find(opening); start != std::string_view::npos;
       start = text.find(opening)) {
    const std::size_t end = text.find('}', start);
    if (end == std::string_view::npos) {
      throw Error(Exit::bad_input, fmt::format("'{}' is not closed", text.substr(start)),
                  fmt::format("write it as {}NAME}}", opening));
    }
    filled += text.substr(0, start);
    filled += value_of(text.substr(start + opening.size(), end - start - opening.size()));
    text.remove_prefix(end + 1);
  }
  return filled.append(text);
}

}  // namespace stackpin
