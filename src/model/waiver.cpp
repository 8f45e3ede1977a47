#include "model/waiver.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/spelling.hpp"

namespace stackpin {

std::string parse_waivable_code(std::string_view text) {
  static const toml::table table = toml::parse(embedded_file("src/model/data/findings.toml"));
  Strings waivable;
  bool is_known = false;
  for (const toml::node& node : *table["group"].as_array()) {
    const toml::table& group = *node.as_table();
    const toml::table& codes = *group["codes"].as_table();
    is_known |= codes.contains(text);
    if (!group["waivable"].value_or(false)) {
      continue;
    }
    if (codes.contains(text)) {
      return std::string(text);
    }
    for (const auto& entry : codes) {
      waivable.emplace_back(entry.first.str());
    }
  }
  throw Error(Exit::bad_input,
              is_known ? fmt::format("the finding '{}' cannot be waived", text)
                       : fmt::format("no finding has the code '{}'", text),
              suggest(text, waivable));
}

}  // namespace stackpin
