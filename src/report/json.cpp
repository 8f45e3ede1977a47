#include "report/json.hpp"

#include <nlohmann/json.hpp>

#include "formats/json.hpp"
#include "report/pipelines.hpp"
#include "report/result_json.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

Json describe(const Finding& finding) {
  return finding_to_json(finding);
}

Json describe(const Check& check) {
  return {{"name", check.name},
          {"status", name_of(check.status)},
          {"device", text_or_null(check.device)},
          {"seconds", to_milliseconds(check.seconds)},
          {"detail", check.detail},
          {"libraries", check.libraries},
          {"measurements", check.measurements}};
}

template <typename Items>
Json describe_each(const Items& items) {
  Json array = Json::array();
  for (const auto& item : items) {
    array.push_back(describe(item));
  }
  return array;
}

/// Adds the report's members to `json`.
Json describe_report(const Report& report, Json json) {
  json.update({{"ok", report.status() == Exit::yes}, {"timings", Json::object()}});
  for (const auto& [phase, seconds] : report.timings) {
    json["timings"][phase] = to_milliseconds(seconds);
  }
  if (report.error) {
    json["error"] = {{"message", report.error->what()}, {"hint", report.error->hint()}};
  }
  json["findings"] = describe_each(report.findings);
  if (report.checks) {
    json["checks"] = describe_each(*report.checks);
  }
  json.update(result_to_json(report.result));
  for (const auto& [cell, part] : report.cells) {
    json["cells"].push_back(
        describe_report(part, {{"cell", cell.name}, {"values", cell_values_to_json(cell)}}));
  }
  return json;
}

}  // namespace

std::string format_json(const Report& report) {
  return describe_report(report, {{"schema", 1}})
             .dump(2, ' ', false, Json::error_handler_t::replace) +
         "\n";
}

}  // namespace stackpin
