#include "report/pipelines.hpp"

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "util/characters.hpp"
#include "util/error.hpp"

namespace stackpin {
namespace {

using Json = nlohmann::ordered_json;

/// GitLab would expand a $ in it, unless told not to.
std::string variable(const std::string& name, const std::string& value) {
  return fmt::format("    {}: {{value: {}, expand: false}}\n", name, yaml_string(value));
}

std::string variables_of(const Cell& cell) {
  std::string text;
  std::map<std::string, std::string> keys;
  for (const auto& [key, value] : cell.values) {
    const std::string name = "MATRIX_" + uppercase(join(split_words(key, ".-"), "_"));
    if (const auto [other, is_new] = keys.emplace(name, key); !is_new) {
      throw Error(Exit::bad_input,
                  fmt::format("the matrix's keys '{}' and '{}' would both be {} in GitLab",
                              other->second, key, name),
                  "rename one of them");
    }
    text += variable(name, value);
  }
  return text;
}

}  // namespace

Json cell_values_to_json(const Cell& cell) {
  Json json = Json::object();
  for (const auto& [key, value] : cell.values) {
    Json* place = &json;
    for (const std::string& step : split(key, '.')) {
      place = &(*place)[step];
    }
    *place = value == "true" || value == "false" ? Json(value == "true") : Json(value);
  }
  return json;
}

std::string format_github_matrix(const std::vector<Cell>& cells, const std::string& stack) {
  constexpr std::size_t most_github_jobs = 256;
  if (cells.size() > most_github_jobs) {
    throw Error(Exit::no,
                fmt::format("{} has {} cells, and GitHub runs at most {} jobs of a matrix", stack,
                            cells.size(), most_github_jobs),
                "print it in parts with --shard, or give each job a --shard of its own");
  }

  Json entries = Json::array();
  for (const Cell& cell : cells) {
    entries.emplace_back(Json{{"cell", cell.name}}).update(cell_values_to_json(cell));
  }
  return Json{{"include", entries}}.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string format_gitlab_pipeline(const std::vector<Cell>& cells, const std::string& stack,
                                   const std::optional<std::string>& template_file) {
  std::string text = template_file
                         ? fmt::format("include:\n  - local: {}\n", yaml_string(*template_file))
                         : R"(.stackpin:
  script:
    - stackpin build "$STACKPIN_STACK" --cell "$STACKPIN_CELL" --frozen --load
    - stackpin test "$STACKPIN_STACK" --cell "$STACKPIN_CELL" --junit stackpin.xml
  artifacts:
    when: always
    reports:
      junit: stackpin.xml
)";
  for (const Cell& cell : cells) {
    // The prefix keeps a cell named "default" from being GitLab's keyword.
    text += fmt::format("\n{}:\n  extends: .stackpin\n  variables:\n",
                        yaml_string("stackpin " + cell.name));
    text += variable("STACKPIN_STACK", stack) + variable("STACKPIN_CELL", cell.name);
    text += variables_of(cell);
  }
  return text;
}

}  // namespace stackpin
