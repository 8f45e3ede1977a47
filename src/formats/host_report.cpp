#include "formats/host_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/json.hpp"
#include "util/error.hpp"
#include "util/json_reader.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

constexpr const char* how_to_make = "write one on that host with `stackpin doctor --json > FILE`";

std::string text_or_empty(const Json& object, const char* key) {
  return object.contains(key) && !object[key].is_null() ? text_at(object, key) : "";
}

Json list(const Json& object, const char* key) {
  Json items = object.value(key, Json::array());
  require_valid(items.is_array(), fmt::format("'{}' is not a list", key));
  return items;
}

Host host_from_json(const Json& json) {
  Host host = {.name = text_or_empty(json, "name"),
               .machine = text_or_empty(json, "machine"),
               .tpus = list(json, "tpus").size(),
               .nvidia_gpus_on_bus = value_or(json, "nvidia_gpus_on_bus", 0U),
               .json = json.dump()};
  for (const Json& gpu : list(json, "gpus")) {
    // A driver in trouble may list a GPU, and not say what it is.
    if (gpu.at("capability").is_null()) {
      continue;
    }
    const std::string text = text_at(gpu, "capability");
    const Version capability = Version::parse(text).value_or(Version());
    require_valid(capability.size() == 2 && capability.part(0) > 0 && capability.part(0) < 100 &&
                      capability.part(1) < 10,
                  fmt::format("'{}' is not a compute capability", text));
    host.gpus.push_back(Gpu::reported(text_or_empty(gpu, "name"), capability));
  }
  for (const Json& gpu : list(json, "amd_gpus")) {
    host.amd_gpus.push_back(Gpu::parse(text_or_empty(gpu, "processor")));
  }
  if (const std::string driver = text_or_empty(json, "driver"); !driver.empty()) {
    host.driver = driver;
  }
  return host;
}

Check check_from_json(const Json& json) {
  Check check = {.name = text_at(json, "name"),
                 .device = text_or_empty(json, "device"),
                 .seconds = value_or(json, "seconds", 0.0),
                 .detail = text_or_empty(json, "detail"),
                 .measurements = value_or(json, "measurements", std::map<std::string, double>())};
  for (const CheckStatus status : {CheckStatus::pass, CheckStatus::skip}) {
    if (json.at("status") == name_of(status)) {
      check.status = status;
    }
  }
  return check;
}

HostReport report_from_json(const Json& json) {
  require_valid(json.is_object() && json.contains("schema"), "it has no schema");
  if (json["schema"] != 1) {
    throw Error(Exit::bad_input,
                fmt::format("its schema is {}, and this stackpin reads 1", json["schema"].dump()),
                "upgrade stackpin", Error::Kind::unknown_schema);
  }
  if (!json.contains("host") && json.contains("error")) {
    require_valid(false,
                  "the run that wrote it failed: " + text_or_empty(json["error"], "message"));
  }
  require_valid(json.contains("host") && json["host"].is_object(), "it describes no host");
  HostReport report = {host_from_json(json["host"])};
  const Json timings = json.value("timings", Json::object());
  for (const auto& phase : timings.items()) {
    report.timings.emplace_back(phase.key(), value_at<double>(timings, phase.key().c_str()));
  }
  std::ranges::transform(list(json, "checks"), std::back_inserter(report.checks), check_from_json);
  std::ranges::transform(list(json, "findings"), std::back_inserter(report.findings),
                         finding_from_json);
  return report;
}

Error not_a_report(const std::string& source, const std::exception& cause) {
  return {Exit::bad_input, fmt::format("{} is not a host report: {}", source, cause_of(cause)),
          how_to_make};
}

void add_counts(const std::vector<Gpu>& gpus, Strings& parts) {
  for (auto gpu = gpus.begin(); gpu != gpus.end(); ++gpu) {
    if (std::ranges::find(gpus, *gpu) == gpu) {
      parts.push_back(fmt::format("{} x {}", std::ranges::count(gpus, *gpu), gpu->describe()));
    }
  }
}

}  // namespace

std::optional<Target> Host::target() const {
  if (gpus.empty()) {
    return std::nullopt;
  }
  Target found;
  for (const Gpu& gpu : gpus) {
    found.add(gpu);
  }
  if (driver) {
    found.driver = parse_driver(*driver);
  }
  return found;
}

std::string Host::describe() const {
  Strings parts;
  add_counts(gpus, parts);
  if (driver && !parts.empty()) {
    parts.back() += " with driver " + *driver;
  }
  add_counts(amd_gpus, parts);
  if (tpus > 0) {
    parts.push_back(count_of(tpus, "TPU chip"));
  }
  return parts.empty() ? "no GPU" : join(parts, ", ");
}

HostReport parse_host_report(std::string_view text, const std::string& source) {
  try {
    return report_from_json(parse_json(text));
  } catch (const Json::exception& error) {
    throw not_a_report(source, error);
  } catch (const Error& error) {
    throw error.kind() == Error::Kind::unknown_schema ? error.at(source)
                                                      : not_a_report(source, error);
  }
}

Target target_of_host_report(const fs::path& file) {
  if (!fs::exists(file)) {
    throw Error(Exit::bad_input, file.string() + " does not exist", how_to_make);
  }
  const Host host = parse_host_report(read_user_text(file, Author::program), file).host;
  try {
    if (const std::optional<Target> target = host.target()) {
      return *target;
    }
  } catch (const Error& error) {
    throw not_a_report(file, error);
  }
  throw Error(
      Exit::bad_input,
      fmt::format("{} lists no NVIDIA GPU: its host has {}", file.string(), host.describe()),
      "mend what `stackpin doctor` finds there and write the report again, or name the "
      "GPUs under [target]");
}

}  // namespace stackpin
