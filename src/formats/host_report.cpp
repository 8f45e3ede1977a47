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

// These three read members that are only shown or compared, where a wrong type is no reason to
// refuse the report.

std::string any_as_text(const Json& object, const char* key) {
  if (!object.contains(key) || object[key].is_null()) {
    return "";
  }
  return object[key].is_string() ? object[key].get<std::string>() : object[key].dump();
}

std::optional<bool> flag_if_given(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_boolean() ? std::optional(object[key].get<bool>())
                                                          : std::nullopt;
}

std::optional<std::uint64_t> size_if_given(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_number_unsigned()
             ? std::optional(object[key].get<std::uint64_t>())
             : std::nullopt;
}

Host::NvidiaDevice nvidia_device_from_json(const Json& gpu) {
  return {.device = any_as_text(gpu, "device"),
          .name = any_as_text(gpu, "name"),
          .capability = any_as_text(gpu, "capability"),
          .memory_bytes = size_if_given(gpu, "memory_bytes"),
          .uuid = any_as_text(gpu, "uuid"),
          .pci_address = any_as_text(gpu, "pci_address"),
          .mig = flag_if_given(gpu, "mig")};
}

Host::Network network_from_json(const Json& fabric) {
  Host::Network network;
  for (const Json& port : fabric.value("devices", Json::array())) {
    require_valid(port.is_object(), "a device of 'fabric' is not an object");
    network.ports.push_back({.name = any_as_text(port, "name"),
                             .kind = any_as_text(port, "kind"),
                             .state = any_as_text(port, "state"),
                             .rate = any_as_text(port, "rate")});
  }
  if (fabric.value("providers", Json()).is_array()) {
    network.providers = value_at<Strings>(fabric, "providers");
  }
  return network;
}

Host host_from_json(const Json& json) {
  Host host = {.name = text_or_empty(json, "name"),
               .machine = text_or_empty(json, "machine"),
               .kernel = any_as_text(json, "kernel"),
               .glibc = any_as_text(json, "glibc"),
               .in_container = flag_if_given(json, "container"),
               .shared_memory_bytes = size_if_given(json, "shared_memory_bytes"),
               .cuda = any_as_text(json, "cuda"),
               .libcuda = any_as_text(json, "libcuda"),
               .nvidia_gpus_on_bus = value_or(json, "nvidia_gpus_on_bus", 0U),
               .as_written = std::make_shared<const Json>(json)};
  for (const Json& tpu : list(json, "tpus")) {
    host.tpus.push_back({any_as_text(tpu, "version"), any_as_text(tpu, "pci_address")});
  }
  for (const Json& gpu : list(json, "gpus")) {
    host.nvidia_devices.push_back(nvidia_device_from_json(gpu));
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
    const std::string processor = text_or_empty(gpu, "processor");
    host.amd_devices.push_back({processor, any_as_text(gpu, "pci_address")});
    host.amd_gpus.push_back(Gpu::parse(processor));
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

void require_known_schema(const Json& report) {
  if (const Json schema = report.value("schema", Json(1)); schema != 1) {
    throw Error(Exit::bad_input,
                fmt::format("its schema is {}, and this stackpin reads 1", schema.dump()),
                "upgrade stackpin", Error::Kind::unknown_schema);
  }
}

Error not_a_report(const std::string& source, const std::exception& cause) {
  return {Exit::bad_input, fmt::format("{} is not a host report: {}", source, cause_of(cause)),
          how_to_make};
}

HostReport report_from_json(const Json& json, const std::string& source) {
  require_valid(json.is_object() && json.contains("schema"), "it has no schema");
  require_known_schema(json);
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
  report.verdict = probe_verdict_from_json(json);
  try {
    report.verdict.ok = value_or(json, "ok", false);
    if (const Json fabric = json["host"].value("fabric", Json()); fabric.is_object()) {
      report.host.network = network_from_json(fabric);
    }
  } catch (const std::exception& error) {
    report.defect = not_a_report(source, error);
  }
  return report;
}

}  // namespace

ProbeVerdict probe_verdict_from_json(const Json& report) {
  require_known_schema(report);
  ProbeVerdict verdict = {.ok = flag_if_given(report, "ok").value_or(false),
                          .error = any_as_text(report.value("error", Json()), "message")};
  std::ranges::transform(list(report, "checks"), std::back_inserter(verdict.checks),
                         check_from_json);
  std::ranges::transform(list(report, "findings"), std::back_inserter(verdict.findings),
                         finding_from_json);
  return verdict;
}

HostReport parse_host_report(std::string_view text, const std::string& source) {
  try {
    return report_from_json(parse_json(text), source);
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
