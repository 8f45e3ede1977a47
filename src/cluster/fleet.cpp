#include "cluster/fleet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "hardware/copies.hpp"
#include "util/error.hpp"

namespace stackpin::cluster {
namespace {

using Nodes = std::vector<NodeReport>;

std::string listed(const std::set<std::string>& items) {
  return items.empty() ? "none" : join({items.begin(), items.end()}, ", ");
}

std::string text_of(const nlohmann::json& object, const char* key) {
  const nlohmann::json value = object.value(key, nlohmann::json());
  if (value.is_null()) {
    return "";
  }
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void read_fabric(const nlohmann::json& fabric, NodeReport& node) {
  std::map<std::string, std::size_t> counts;

  for (const nlohmann::json& device : fabric.value("devices", nlohmann::json::array())) {
    if (lowercase(text_of(device, "state")) == "active") {
      ++counts[fmt::format("{} {}", text_of(device, "kind"), text_of(device, "rate"))];
      ++(text_of(device, "kind") == "efa" ? node.efa_devices : node.infiniband_devices);
    }
  }
  std::set<std::string> devices;
  for (const auto& [kind, count] : counts) {
    devices.insert(fmt::format("{} x {}", count, trim(kind)));
  }
  node.traits["active fabric devices"] = listed(devices);
  if (const nlohmann::json providers = fabric.value("providers", nlohmann::json());
      providers.is_array()) {
    node.traits["libfabric providers"] = listed(providers.get<std::set<std::string>>());
  }
}

void add_odd(const std::string& message, Verdict& verdict) {
  verdict.findings.push_back({"odd-node", Severity::error, "", message,
                              "cordon it, or judge nodes that differ by design apart"});
}

void compare_trait(const Nodes& nodes, const std::string& trait, Verdict& verdict) {
  std::map<std::string, Strings> groups;
  for (const NodeReport& node : nodes) {
    if (node.traits.contains(trait)) {
      groups[node.traits.at(trait)].push_back(node.name);
    }
  }
  const auto size_of = [](const auto& group) { return group.second.size(); };
  const auto usual = std::ranges::max_element(groups, {}, size_of);
  const bool is_tied = std::ranges::count(groups, size_of(*usual), size_of) > 1;
  Strings sides;
  for (const auto& [value, names] : groups) {
    if (is_tied) {
      sides.push_back(fmt::format("{} on {}", value, join_some(names, 8)));
    } else if (value != usual->first) {
      add_odd(fmt::format("{}: {} {}, against {} on {}", join_some(names, 20), trait, value,
                          usual->first, count_of(size_of(*usual), "other node")),
              verdict);
    }
  }
  if (is_tied) {
    add_odd(fmt::format("the nodes differ in {}, with no majority: {}", trait, join(sides, "; ")),
            verdict);
  }
}

/// A collective runs at the pace of a node's slowest GPU.
std::optional<double> slowest(const NodeReport& node, const CopyKind& copy) {
  std::optional<double> least;
  for (const Check& check : node.report.checks) {
    if (check.name == copy.check && check.measurements.contains(copy.of_gpu)) {
      const double rate = check.measurements.at(copy.of_gpu);
      least = std::min(least.value_or(rate), rate);
    }
  }
  return least;
}

std::map<std::string, double> slowest_speeds(const NodeReport& node) {
  std::map<std::string, double> rates;
  for (const CopyKind& copy : copy_kinds) {
    if (const auto rate = slowest(node, copy)) {
      rates[copy.of_node] = *rate;
    }
  }
  return rates;
}

void compare_speed(const Nodes& nodes, const CopyKind& copy, Verdict& verdict) {
  std::map<std::string, std::vector<std::pair<double, std::string>>> by_model;
  for (const NodeReport& node : nodes) {
    const auto rate = slowest(node, copy);
    if (rate && node.traits.contains("GPU model")) {
      by_model[node.traits.at("GPU model")].emplace_back(*rate, node.name);
    }
  }
  for (auto& [model, rates] : by_model) {
    std::ranges::sort(rates);
    // The upper median, so that of two nodes the slower is held to the faster.
    const double usual = rates[rates.size() / 2].first;
    for (const auto& [rate, name] : rates) {
      if (rate < usual * copy.least_share) {
        add_odd(fmt::format("{}: {:.1f} GB/s {}, against a median of {:.1f}", name, rate,
                            copy.title, usual),
                verdict);
      }
    }
  }
}

void judge_node(const NodeReport& node, const Expectation& expected, Verdict& verdict) {
  Strings faults;
  bool launched = false;
  for (const Check& check : node.report.checks) {
    launched = launched || (check.name == "launch" && check.status == CheckStatus::pass);
    if (check.status == CheckStatus::fail) {
      faults.emplace_back(trim(check.name + " " + check.device));
    }
  }
  const auto add = [&](Finding finding) {
    if (finding.severity == Severity::error) {
      faults.push_back(finding.code);
    }
    finding.message = node.name + ": " + finding.message;
    verdict.findings.push_back(finding);
  };
  for (const Finding& finding : node.report.findings) {
    if (finding.severity != Severity::note) {
      add(finding);
    }
  }
  if (faults.empty() && !launched) {
    add({"nothing-ran", Severity::error, "", "its report shows no kernel that ran",
         "run the probe without --list"});
  }
  const auto require = [&](std::size_t found, std::size_t wanted, const char* noun) {
    if (found < wanted) {
      add({"missing-device", Severity::error, "",
           fmt::format("it has {} of {}", found, count_of(wanted, noun)),
           "check the node's launch template, and its device plug-ins"});
    }
  };
  require(node.gpus, expected.gpus.value_or(0), "GPU");
  const std::size_t least_efa = expected.transport == "efa" ? 1 : 0;
  require(node.efa_devices, std::max(expected.efa_devices.value_or(0), least_efa),
          "active EFA device");
  require(node.infiniband_devices, expected.transport == "infiniband" ? 1 : 0,
          "active InfiniBand device");
  if (faults.empty() && !node.says_ok) {
    faults.emplace_back("its own verdict");
  }
  verdict.checks.push_back(
      {.name = "node." + node.name,
       .status = faults.empty() ? CheckStatus::pass : CheckStatus::fail,
       .device = launched ? "gpu" : "",
       .detail = faults.empty() ? node.report.host.describe() : join_some(faults, 6),
       .measurements = slowest_speeds(node)});
}

/// Containers often share a name.
void tell_apart(Nodes& nodes) {
  std::map<std::string, std::string> sources;
  std::map<std::string, std::size_t> uses;
  for (const NodeReport& node : nodes) {
    ++uses[node.name];
    if (const auto [first, is_new] = sources.emplace(node.identity, node.source); !is_new) {
      throw Error(Exit::bad_input,
                  fmt::format("{} and {} both report on {}", first->second, node.source, node.name),
                  "give one report for each node");
    }
  }
  for (NodeReport& node : nodes) {
    node.name += uses[node.name] > 1 ? fmt::format(" ({})", node.source) : "";
  }
}

}  // namespace

NodeReport NodeReport::parse(std::string_view text, const std::string& source) {
  NodeReport node = {.source = source, .report = parse_host_report(text, source)};
  const Host& host = node.report.host;
  node.identity = node.name = host.name.empty() ? source : host.name;
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    node.says_ok = json.value("ok", false);
    std::set<std::string> models;
    for (const nlohmann::json& gpu : json["host"].value("gpus", nlohmann::json::array())) {
      ++node.gpus;
      models.insert(text_of(gpu, "name"));
      node.identity += " " + text_of(gpu, "uuid");
    }
    node.traits = {{"driver", host.driver.value_or("none")},
                   {"GPU count", std::to_string(node.gpus)}};
    if (!models.empty()) {
      node.traits["GPU model"] = listed(models);
    }
    if (const nlohmann::json fabric = json["host"].value("fabric", nlohmann::json());
        fabric.is_object()) {
      read_fabric(fabric, node);
    }
  } catch (const nlohmann::json::exception& error) {
    throw Error(Exit::bad_input, fmt::format("{} is not a host report: {}", source, error.what()),
                "write one on that host with `stackpin doctor --json > FILE`");
  }
  return node;
}

Verdict judge_fleet(Nodes nodes, const Expectation& expected) {
  tell_apart(nodes);
  std::ranges::sort(nodes, {}, &NodeReport::name);
  Verdict verdict;
  std::set<std::string> traits;
  for (const NodeReport& node : nodes) {
    judge_node(node, expected, verdict);
    for (const auto& trait : node.traits) {
      traits.insert(trait.first);
    }
  }
  const std::size_t before = verdict.findings.size();
  for (const std::string& trait : traits) {
    compare_trait(nodes, trait, verdict);
  }
  for (const CopyKind& copy : copy_kinds) {
    compare_speed(nodes, copy, verdict);
  }
  const std::size_t differences = verdict.findings.size() - before;
  const CheckStatus status = differences == 0 ? CheckStatus::pass : CheckStatus::fail;
  verdict.checks.push_back(
      {.name = "alike",
       .status = nodes.size() < 2 ? CheckStatus::skip : status,
       .detail = fmt::format("{} among {}", count_of(differences, "difference"),
                             count_of(nodes.size(), "node"))});
  if (const std::size_t wanted = expected.nodes.value_or(0); nodes.size() < wanted) {
    verdict.findings.push_back(
        {"missing-node", Severity::error, "",
         fmt::format("{} of {} reported", nodes.size(), count_of(wanted, "node")),
         "check that the probe started on every node"});
  }
  return verdict;
}

}  // namespace stackpin::cluster
