#include "report/html_host.hpp"

#include <nlohmann/json.hpp>

namespace stackpin::html {
namespace {

/// Null if it is absent. A loop over null runs no time.
const nlohmann::json& at(const nlohmann::json& object, const std::string& key) {
  static const nlohmann::json absent;
  return object.contains(key) ? object[key] : absent;
}

std::uint64_t unsigned_of(const nlohmann::json& value) {
  return value.is_number_unsigned() ? value.get<std::uint64_t>() : 0;
}

std::string text(const nlohmann::json& value) {
  if (value.is_string()) {
    return value.get<std::string>();
  }
  if (value.is_boolean()) {
    return value.get<bool>() ? "yes" : "no";
  }
  Strings parts;
  if (value.is_array()) {
    for (const nlohmann::json& each : value) {
      parts.push_back(text(each));
    }
  }
  return value.is_number() ? value.dump() : join(parts, ", ");
}

/// Pairs each title with the value at its key.
Settings describe(const nlohmann::json& object, const Settings& titles) {
  Settings facts;
  for (const auto& [key, title] : titles) {
    const nlohmann::json& value = at(object, key);
    const bool is_size = key.ends_with("_bytes") && value.is_number();
    facts.emplace_back(title, is_size ? human_size(unsigned_of(value)) : text(value));
  }
  return facts;
}

std::vector<Strings> tabulate(const nlohmann::json& objects, const Settings& titles) {
  std::vector<Strings> rows(1);
  for (const auto& column : titles) {
    rows[0].push_back(column.second);
  }
  for (const nlohmann::json& object : objects) {
    Strings& row = rows.emplace_back();
    for (const auto& each : describe(object, titles)) {
      row.push_back(each.second);
    }
  }
  return rows;
}

}  // namespace

HostDescription describe_host(const Host& probed) {
  const nlohmann::json host = nlohmann::json::parse(probed.json);
  const nlohmann::json& fabric = at(host, "fabric");
  HostDescription description;
  description.facts = describe(host, {{"name", "Name"},
                                      {"machine", "Processor"},
                                      {"kernel", "Kernel"},
                                      {"glibc", "glibc"},
                                      {"driver", "Driver"},
                                      {"cuda", "CUDA"},
                                      {"container", "In a container"},
                                      {"shared_memory_bytes", "Shared memory"},
                                      {"libcuda", "libcuda"}});
  description.facts.emplace_back("libfabric providers", text(at(fabric, "providers")));
  description.tables = {
      tabulate(at(host, "gpus"), {{"device", "GPU"},
                                  {"name", "Model"},
                                  {"capability", "Capability"},
                                  {"memory_bytes", "Memory"},
                                  {"pci_address", "PCI address"},
                                  {"mig", "MIG"}}),
      tabulate(at(host, "amd_gpus"), {{"processor", "AMD GPU"}, {"pci_address", "PCI address"}}),
      tabulate(at(host, "tpus"), {{"version", "TPU"}, {"pci_address", "PCI address"}}),
      tabulate(at(fabric, "devices"),
               {{"name", "Port"}, {"kind", "Kind"}, {"state", "State"}, {"rate", "Rate"}})};
  return description;
}

}  // namespace stackpin::html
