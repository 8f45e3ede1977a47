// The error counters of the RDMA ports. The probe sends nothing, so they show others' traffic, and
// what a bad cable does to an idle link.

#include <algorithm>
#include <array>

#include "probe/network.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

struct PortCounter {
  Counter counter;
  const char* folder;
  /// InfiniBand's counters stop at their greatest value. 0 for one that does not.
  std::uint64_t full;
};

// Those that congestion or another host can raise never fail this one.
constexpr std::array<PortCounter, 9> port_counters = {{
    {{"link_downed", 0, 0}, "counters", 0xff},
    {{"link_error_recovery", 0, 0}, "counters", 0xff},
    {{"local_link_integrity_errors", 0, 0}, "counters", 0xf},
    {{"symbol_error", 0, 6000}, "counters", 0xffff},
    {{"port_rcv_errors", 0, never}, "counters", 0xffff},
    {{"excessive_buffer_overrun_errors", 0, never}, "counters", 0xf},
    {{"local_ack_timeout_err", 0, never}, "hw_counters", 0},
    {{"packet_seq_err", 0, never}, "hw_counters", 0},
    {{"rx_drops", 0, never}, "hw_counters", 0},
}};

// Far more than restarts of a switch explain.
constexpr double many_flaps = 20;

Readings read_port_counters(const RdmaPort& port) {
  Readings readings;
  for (const PortCounter& each : port_counters) {
    const std::string file = cat(port.folder, "/", each.folder, "/", each.counter.name);
    if (const auto value = leading_number(first_line(file))) {
      readings.push_back({&each.counter, "", *value});
    }
  }
  return readings;
}

void judge_totals(const Trouble& trouble, Result& result) {
  const auto total = [&](const char* name) {
    const auto found = result.check.measurements.find(name);
    return found == result.check.measurements.end() ? 0 : found->second;
  };
  if (total("link_downed") >= many_flaps) {
    result.remark(Severity::warning, trouble,
                  cat("its link has gone down ", fixed(total("link_downed"), 0),
                      " times since the counters were cleared"));
  }
  Strings full;
  for (const PortCounter& each : port_counters) {
    if (each.full != 0 && total(each.counter.name) == static_cast<double>(each.full)) {
      full.emplace_back(each.counter.name);
    }
  }
  if (!full.empty()) {
    result.check.detail += cat("; ", join(full, " and "), " can count no further");
  }
}

Result judge_port(const RdmaPort& port, const Watch& watch) {
  const Trouble trouble = {
      "rdma-error",
      "have its cable and its switch port examined; `perfquery -R` clears the counters"};
  Result result = {{.name = "rdma-errors", .device = port.name}};
  judge_counters(watch, trouble, result);
  judge_totals(trouble, result);
  // A port that is not ours to use cannot fail our work.
  if (result.failed() && !port.can_open) {
    result.skip(result.check.detail);
    for (Finding& finding : result.findings) {
      finding.severity = Severity::warning;
    }
  }
  return result;
}

}  // namespace

Results watch_port_errors(const Network& network, const std::function<void()>& load) {
  std::vector<Readings> before(network.ports.size());
  std::ranges::transform(network.ports, before.begin(), read_port_counters);
  const double start = now();
  load();
  const double seconds = now() - start;
  Results results;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (const RdmaPort& port = network.ports[i]; port.is_active()) {
      results.push_back(judge_port(port, {before[i], read_port_counters(port), seconds}));
    }
  }
  return results;
}

}  // namespace stackpin::probe
