#include "report/result_json.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "formats/json.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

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

Json listed_stack_to_json(const Stack& stack) {
  const Target target = stack.target.value_or(Target());
  Json gpus = Json::array();
  for (const Gpu& gpu : target.gpus) {
    gpus.push_back(gpu.name);
  }
  return {{"name", stack.name}, {"python", stack.python.str()},
          {"base", stack.base}, {"requirements", stack.packages},
          {"gpus", gpus},       {"driver", text_or_null(target.driver.value_or(""))}};
}

Json pins_to_json(const std::vector<PinChange>& pins) {
  Json array = Json::array();
  for (const PinChange& pin : pins) {
    array.push_back({{"kind", name_of(pin.kind)},
                     {"name", pin.name},
                     {"from", text_or_null(pin.from)},
                     {"to", text_or_null(pin.to)}});
  }
  return array;
}

Json totals_to_json(const LockTotals& totals) {
  if (!totals.exists) {
    return {};
  }
  return {{"download_bytes", totals.download_size},
          {"has_facts", totals.has_facts},
          {"oldest_driver",
           totals.oldest_driver ? Json(std::to_string(*totals.oldest_driver)) : Json()}};
}

Json runs_to_json(const std::vector<cluster::CollectiveRun>& runs) {
  Json all = Json::array();
  for (const cluster::CollectiveRun& run : runs) {
    Json sweep = Json::array();
    for (const cluster::Row& row : run.rows) {
      sweep.push_back({{"bytes", row.bytes},
                       {"seconds", row.seconds},
                       {"algorithm_gb_per_second", row.algorithm_bandwidth},
                       {"bus_gb_per_second", row.bus_bandwidth},
                       {"wrong", row.checked ? Json(row.wrong) : Json()}});
    }
    all.push_back({{"program", run.program}, {"ranks", run.rank_count}, {"sweep", sweep}});
  }
  return all;
}

Json packages_to_json(const PackageVersions& packages) {
  Json array = Json::array();
  for (const auto& [name, version] : packages) {
    array.push_back({{"name", name}, {"version", version}});
  }
  return array;
}

/// The members of a result that may be partial. What is still missing is left out.
class Members {
 public:
  Members& text(const char* key, const std::string& value) {
    if (!value.empty()) {
      m_json[key] = value;
    }
    return *this;
  }

  template <typename Value, typename Convert = std::identity>
  Members& value(const char* key, const std::optional<Value>& value, Convert convert = {}) {
    if (value) {
      m_json[key] = convert(*value);
    }
    return *this;
  }

  Members& packages(const std::optional<PackageVersions>& packages) {
    return value("packages", packages, packages_to_json);
  }

  Members& document(const std::optional<Document>& document) {
    if (document && document->path.empty()) {
      m_json["content"] = document->content;
    }
    return text("path", document ? document->path : "");
  }

  [[nodiscard]] Json json() const { return m_json; }

 private:
  Json m_json = Json::object();
};

Json host_to_json(const Host& host) {
  return host.as_written ? *host.as_written : Json::object();
}

Json members_of(std::monostate /*none*/) {
  return Json::object();
}

Json members_of(const InitResult& result) {
  return Members().text("path", result.stack_file).value("host", result.host, host_to_json).json();
}

Json members_of(const ListResult& result) {
  Json stacks = Json::array();
  for (const ListResult::Entry& entry : result.entries) {
    stacks.push_back(listed_stack_to_json(entry.stack));
  }
  return {{"stacks", stacks}};
}

Json members_of(const LockResult& result) {
  return Members().text("path", result.path).packages(result.packages).json();
}

Json members_of(const LockCheckResult& result) {
  return Members().packages(result.packages).json();
}

Json members_of(const AuditResult& result) {
  Json json = Members()
                  .value("oldest_driver", result.oldest_driver,
                         [](unsigned branch) { return std::to_string(branch); })
                  .value("oldest_working_driver", result.oldest_working_driver,
                         [](unsigned branch) { return std::to_string(branch); })
                  .json();
  json["grid"] = describe_grid(result.grid);
  std::ranges::transform(result.wheels, std::back_inserter(json["wheels"] = Json::array()),
                         package_to_json);
  json.update(
      Members().value("architectures", result.architectures).packages(result.packages).json());
  return json;
}

Json members_of(const FetchResult& result) {
  return Members().packages(result.packages).json();
}

Json members_of(const DockerfileResult& result) {
  return Members().text("path", result.folder).packages(result.packages).json();
}

Json members_of(const BuildResult& result) {
  if (result.digest.empty()) {
    return Json::object();
  }
  Json json = Members()
                  .text("digest", result.digest)
                  .text("image", result.name)
                  .text("tag", result.release_tag)
                  .value("loaded_bytes", result.loaded,
                         [](const BuildResult::Loaded& loaded) { return loaded.bytes; })
                  .value("pushed_bytes", result.pushed_bytes)
                  .value("attached", result.attached)
                  .packages(result.packages)
                  .json();
  if (result.borrowed_layers > 0) {
    json["borrowed_layers"] = result.borrowed_layers;
  }
  Json& layers = json["layers"] = Json::array();
  for (const BuildResult::PlatformImage& image : result.images) {
    for (const BuildResult::LayerEntry& layer : image.layers) {
      layers.push_back({{"platform", image.platform.name},
                        {"digest", layer.digest},
                        {"size", layer.size},
                        {"description", layer.description}});
    }
  }
  return json;
}

Json members_of(const BundleResult& result) {
  Json json = {{"path", result.path}, {"bytes", result.size}, {"sha256", result.sha256}};
  json.update(Members().packages(result.packages).json());
  return json;
}

Json members_of(const TestResult& result) {
  Json json = Members()
                  .text("image", result.image_id.empty() ? "" : result.subject)
                  .text("digest", result.digest)
                  .text("image_id", result.image_id)
                  .value("attached", result.attached)
                  .packages(result.packages)
                  .json();
  json["host"] = test_host_to_json(result.machine);
  return json;
}

Json members_of(const VerifyResult& result) {
  Json json = Members()
                  .text("image", result.image)
                  .text("digest", result.digest)
                  .text("promoted", result.promoted)
                  .value("pushed_bytes", result.pushed_bytes)
                  .json();
  Json& records = json["records"] = Json::array();
  for (const TestRecord& record : result.records) {
    records.push_back({{"id", record.id},
                       {"time", record.time},
                       {"passed", record.passed},
                       {"partial", text_or_null(record.partial)},
                       {"device", text_or_null(record.device)},
                       {"platform", record.platform},
                       {"host", test_host_to_json(record.host)},
                       {"signature", name_of(record.signature)}});
  }
  return json;
}

Json members_of(const DoctorResult& result) {
  Json json = Members().value("grid", result.grid, describe_grid).packages(result.packages).json();
  json["host"] = host_to_json(result.host);
  return json;
}

/// Its cells are the envelope's.
Json members_of(const MatrixResult& /*result*/) {
  return Json::object();
}

Json members_of(const DiffResult& result) {
  Json array = Json::array();
  for (const auto& [cell, platform, diff] : result.comparisons) {
    Json gpus = Json::array();
    for (const GpuChange& gpu : diff.gpus) {
      gpus.push_back({{"architecture", gpu.architecture},
                      {"models", gpu.models},
                      {"change", name_of(gpu.kind)},
                      {"from", name_of(gpu.from)},
                      {"to", name_of(gpu.to)},
                      {"packages", gpu.packages}});
    }
    array.push_back({{"cell", text_or_null(cell)},
                     {"platform", platform},
                     {"from", totals_to_json(diff.before)},
                     {"to", totals_to_json(diff.after)},
                     {"pins", pins_to_json(diff.pins)},
                     {"gpus", gpus}});
  }
  return {{"comparisons", array}};
}

Json members_of(const Bisection& bisection) {
  Json steps = Json::array();
  for (const BisectStep& step : bisection.steps) {
    steps.push_back({{"status", name_of(step.status)},
                     {"seconds", to_milliseconds(step.seconds)},
                     {"resumed", step.resumed},
                     {"pins", pins_to_json(step.pins)}});
  }
  const Json json = {
      {"in", text_or_null(bisection.testbed)},      {"culprits", pins_to_json(bisection.culprits)},
      {"failure", text_or_null(bisection.failure)}, {"rest", name_of(bisection.rest)},
      {"unresolved", bisection.unresolved},         {"steps", steps}};
  return {{"bisection", json}};
}

Json members_of(const ClusterWriteResult& result) {
  return Members().text("name", result.job_name).document(result.document).json();
}

Json members_of(const ClusterResult& result) {
  return Members().text("name", result.job_name).value("runs", result.runs, runs_to_json).json();
}

Json members_of(const ExportResult& result) {
  return Members().document(result.document).packages(result.packages).json();
}

Json members_of(const CacheResult& result) {
  Json json = {{"path", result.path}, {"bytes", result.total_bytes()}};
  for (const auto& [part, usage] : result.parts) {
    json[part + "_bytes"] = usage.bytes;
  }
  if (result.removed) {
    json["removed_bytes"] = result.removed->bytes;
  }
  return json;
}

Json dependencies_to_json(const std::vector<Dependency>& dependencies) {
  Json array = Json::array();
  for (const auto& [of, requirement, path] : dependencies) {
    array.push_back({{"of", of}, {"requirement", requirement}, {"path", path}});
  }
  return array;
}

Json release_to_json(const NewerRelease& release) {
  return {{"name", release.name},
          {"locked", release.locked},
          {"newest", release.newest},
          {"verdict", name_of(release.verdict)},
          {"reason", text_or_null(release.reason)},
          {"held_by", dependencies_to_json(release.held_by)}};
}

Json members_of(const WhyResult& result) {
  Json json = {{"packages", packages_to_json({{result.name, result.version}})},
               {"needed_by", dependencies_to_json(result.needed_by)}};
  if (result.has_asked) {
    json["outdated"] = result.newer ? Json::array({release_to_json(*result.newer)}) : Json::array();
  }
  return json;
}

Json members_of(const OutdatedResult& result) {
  Json json = Members().packages(result.packages).json();
  std::ranges::transform(result.releases, std::back_inserter(json["outdated"] = Json::array()),
                         release_to_json);
  return json;
}

Json members_of(const RunResult& result) {
  return {
      {"image", result.image}, {"has_gpus", result.has_gpus}, {"exit_status", result.exit_status}};
}

Json members_of(const VenvResult& result) {
  return Members().text("path", result.path).packages(result.packages).json();
}

Json members_of(const CompletionsResult& result) {
  return {{"content", result.content}};
}

}  // namespace

double to_milliseconds(double seconds) {
  return std::round(seconds * 1000) / 1000;
}

Json result_to_json(const Result& result) {
  return std::visit([](const auto& typed) { return members_of(typed); }, result);
}

}  // namespace stackpin
