#include <cmath>
#include <nlohmann/json.hpp>

#include "formats/json.hpp"
#include "report/pipelines.hpp"
#include "report/report.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

double to_milliseconds(double seconds) {
  return std::round(seconds * 1000) / 1000;
}

Json describe(const Finding& finding) {
  return finding_to_json(finding);
}

Json describe(const LockedPackage& wheel) {
  return package_to_json(wheel);
}

Json describe_grid(const Grid& grid) {
  Json rows = Json::array();
  for (const Grid::Row& row : grid.rows) {
    Json support;
    for (std::size_t i = 0; i < grid.gpus.size(); ++i) {
      support[grid.gpus[i].name] = name_of(row.cells[i]);
    }
    rows.push_back({{"package", row.package}, {"version", row.version}, {"gpus", support}});
  }
  return rows;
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

Json describe(const PackageVersions::value_type& package) {
  return {{"name", package.first}, {"version", package.second}};
}

Json describe(const Stack& stack) {
  const Target target = stack.target.value_or(Target());
  Json gpus = Json::array();
  for (const Gpu& gpu : target.gpus) {
    gpus.push_back(gpu.name);
  }
  return {{"name", stack.name}, {"python", stack.python.str()},
          {"base", stack.base}, {"requirements", stack.packages},
          {"gpus", gpus},       {"driver", text_or_null(target.driver.value_or(""))}};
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
  for (const auto& [key, value] : report.values) {
    json[key] = value;
  }
  for (const auto& [key, count] : report.counts) {
    json[key] = count;
  }
  for (const auto& [key, text] : report.json_members) {
    json[key] = Json::parse(text);
  }
  if (report.error) {
    json["error"] = {{"message", report.error->what()}, {"hint", report.error->hint()}};
  }
  json["findings"] = describe_each(report.findings);
  if (report.grid) {
    json["grid"] = describe_grid(*report.grid);
  }
  if (report.grid && !report.host) {
    json["wheels"] = describe_each(report.wheels);
  }
  if (report.architectures) {
    json["architectures"] = *report.architectures;
  }
  if (report.checks) {
    json["checks"] = describe_each(*report.checks);
  }
  if (report.host) {
    json["host"] = Json::parse(*report.host);
  }
  if (report.packages) {
    json["packages"] = describe_each(*report.packages);
  }
  if (report.stacks) {
    json["stacks"] = describe_each(*report.stacks);
  }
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
