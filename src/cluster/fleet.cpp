#include "cluster/fleet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/host_report.hpp"
#include "hardware/copies.hpp"
#include "util/error.hpp"

namespace stackpin::cluster {
namespace {

using Nodes = std::vector<NodeReport>;

std::string listed(const std::set<std::string>& items) {
  return items.empty() ? "none" : join({items.begin(), items.end()}, ", ");
}

void summarize_network(const Host::Network& network, NodeReport& node) {
  std::map<std::string, std::size_t> counts;
  for (const Host::RdmaPort& port : network.ports) {
    if (lowercase(port.state) == "active") {
      ++counts[fmt::format("{} {}", port.kind, port.rate)];
      ++(port.kind == "efa" ? node.efa_devices : node.infiniband_devices);
    }
  }
  std::set<std::string> devices;
  for (const auto& [kind, count] : counts) {
    devices.insert(fmt::format("{} x {}", count, trim(kind)));
  }
  node.properties["active fabric devices"] = listed(devices);
  if (network.providers) {
    node.properties["libfabric providers"] =
        listed({network.providers->begin(), network.providers->end()});
  }
}

void add_outlier(const std::string& message, Verdict& verdict) {
  verdict.findings.push_back({"odd-node", Severity::error, "", message,
                              "cordon it, or judge nodes that differ by design apart"});
}

void compare_property(const Nodes& nodes, const std::string& property, Verdict& verdict) {
  std::map<std::string, Strings> groups;
  for (const NodeReport& node : nodes) {
    if (node.properties.contains(property)) {
      groups[node.properties.at(property)].push_back(node.name);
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
      add_outlier(fmt::format("{}: {} {}, against {} on {}", join_some(names, 20), property, value,
                              usual->first, count_of(size_of(*usual), "other node")),
                  verdict);
    }
  }
  if (is_tied) {
    add_outlier(
        fmt::format("the nodes differ in {}, with no majority: {}", property, join(sides, "; ")),
        verdict);
  }
}

/// A collective runs at the pace of a node's slowest GPU.
std::optional<double> slowest(const NodeReport& node, const CopyKind& copy) {
  std::optional<double> least;
  for (const Check& check : node.report.verdict.checks) {
    if (check.name == copy.check && check.measurements.contains(copy.measurement)) {
      const double rate = check.measurements.at(copy.measurement);
      least = std::min(least.value_or(rate), rate);
    }
  }
  return least;
}

std::map<std::string, double> slowest_speeds(const NodeReport& node) {
  std::map<std::string, double> rates;
  for (const CopyKind& copy : copy_kinds) {
    if (const auto rate = slowest(node, copy)) {
      rates[copy.node_measurement] = *rate;
    }
  }
  return rates;
}

void compare_speed(const Nodes& nodes, const CopyKind& copy, Verdict& verdict) {
  std::map<std::string, std::vector<std::pair<double, std::string>>> by_model;
  for (const NodeReport& node : nodes) {
    const auto rate = slowest(node, copy);
    if (rate && node.properties.contains("GPU model")) {
      by_model[node.properties.at("GPU model")].emplace_back(*rate, node.name);
    }
  }
  for (auto& [model, rates] : by_model) {
    std::ranges::sort(rates);
    // The upper median, so that of two nodes the slower is held to the faster.
    const double usual = rates[rates.size() / 2].first;
    for (const auto& [rate, name] : rates) {
      if (rate < usual * copy.slow_below) {
        add_outlier(fmt::format("{}: {:.1f} GB/s {}, against a median of {:.1f}", name, rate,
                                copy.title, usual),
                    verdict);
      }
    }
  }
}

void judge_node(const NodeReport& node, const Expectation& expected, Verdict& verdict) {
  Strings faults;
  bool launched = false;
  for (const Check& check : node.report.verdict.checks) {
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
  for (const Finding& finding : node.report.verdict.findings) {
    if (finding.severity != Severity::note) {
      add(finding);
    }
  }
  if (faults.empty() && !launched) {
    add({"nothing-ran", Severity::error, "", "its report shows no kernel that ran",
         "run the probe without --list or --passive"});
  }
  const auto require = [&](std::size_t found, std::size_t wanted, const char* noun) {
    if (found < wanted) {
      add({"missing-device", Severity::error, "",
           fmt::format("it has {} of {}", found, count_of(wanted, noun)),
           "check the node's launch template, and its device plug-ins"});
    }
  };
  require(node.report.host.nvidia_devices.size(), expected.gpus.value_or(0), "GPU");
  const std::size_t least_efa = expected.transport == "efa" ? 1 : 0;
  require(node.efa_devices, std::max(expected.efa_devices.value_or(0), least_efa),
          "active EFA device");
  require(node.infiniband_devices, expected.transport == "infiniband" ? 1 : 0,
          "active InfiniBand device");
  if (faults.empty() && !node.report.verdict.ok) {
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
void make_names_unique(Nodes& nodes) {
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
  if (node.report.defect) {
    throw Error(*node.report.defect);
  }
  const Host& host = node.report.host;
  node.identity = node.name = host.name.empty() ? source : host.name;
  std::set<std::string> models;
  for (const Host::NvidiaDevice& gpu : host.nvidia_devices) {
    models.insert(gpu.name);
    node.identity += " " + gpu.uuid;
  }
  node.properties = {{"driver", host.driver.value_or("none")},
                     {"GPU count", std::to_string(host.nvidia_devices.size())}};
  if (!models.empty()) {
    node.properties["GPU model"] = listed(models);
  }
  if (host.network) {
    summarize_network(*host.network, node);
  }
  return node;
}

Verdict judge_fleet(Nodes nodes, const Expectation& expected) {
  make_names_unique(nodes);
  std::ranges::sort(nodes, {}, &NodeReport::name);
  Verdict verdict;
  std::set<std::string> properties;
  for (const NodeReport& node : nodes) {
    judge_node(node, expected, verdict);
    for (const auto& property : node.properties) {
      properties.insert(property.first);
    }
  }
  const std::size_t before = verdict.findings.size();
  for (const std::string& property : properties) {
    compare_property(nodes, property, verdict);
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
