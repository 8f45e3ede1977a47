// The error counters of a GPU's links.

#include "probe/health.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

// A replay repairs a packet. A rollover or a recovery trains the link again, which stalls it.
constexpr std::array<Counter, 4> pcie_counters = {{
    {"replays", 8, 80, nvml::pcie_replays},
    {"replay_rollovers", 0, never, nvml::pcie_rollovers},
    {"non_fatal_errors", 0, never, nvml::pcie_non_fatal_errors},
    {"fatal_errors", 0, 0, nvml::pcie_fatal_errors},
}};

// Blackwell has the last four, in place of the first three.
constexpr std::array<Counter, 7> nvlink_counters = {{
    {"replays", 0, 80, nvml::link_replays},
    {"recoveries", 0, 0, nvml::link_recoveries},
    {"crc_errors", 0, 6000, nvml::link_crc_errors},
    {"recovery_events", 0, 0, nvml::link5_recoveries},
    {"integrity_errors", 0, 0, nvml::link5_integrity_errors},
    {"receive_errors", 0, 80, nvml::link5_receive_errors},
    {"symbol_errors", 0, 6000, nvml::link5_symbol_errors},
}};

}  // namespace

int Monitor::read_counters(std::span<const Counter> counters, unsigned scope,
                           const std::string& place, Readings& readings) {
  std::vector<nvml::Field> fields;
  for (const Counter& counter : counters) {
    fields.push_back({.id = static_cast<unsigned>(counter.field), .scope = scope});
  }
  if (const int status = ask(m_api.fields, static_cast<int>(fields.size()), fields.data())) {
    return status;
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (nvml::is_fault(fields[i].status)) {
      return fields[i].status;
    }
    if (fields[i].status == 0) {
      readings.push_back({&counters[i], place, nvml::value_of(fields[i])});
    }
  }
  return 0;
}

int Monitor::read_link_counters(Readings& readings) {
  for (unsigned link = 0; link < nvml::most_nvlinks; ++link) {
    int state = 0;
    int status = ask(m_api.nvlink_state, link, &state);
    status =
        status != 0 ? status : read_counters(nvlink_counters, link, cat("link ", link), readings);
    if (nvml::is_fault(status)) {
      return status;
    }
  }
  return 0;
}

// One process takes both readings, since the driver clears them once nothing has the GPU open.
void Monitor::watch_errors(const Channel& channel) {
  Watch pcie;
  Watch links;
  perform(channel, "pcie-errors", m_gpu.device(), [&](Result& result) {
    read_counters(pcie_counters, 0, "", pcie.before);
    read_link_counters(links.before);
    const double start = now();
    channel.pause();
    pcie.seconds = links.seconds = now() - start;
    if (answered(read_counters(pcie_counters, 0, "", pcie.after), result)) {
      judge_counters(pcie, {"pcie-error", "have the GPU and its riser reseated"}, result);
    }
  });
  perform(channel, "nvlink-errors", m_gpu.device(), [&](Result& result) {
    if (answered(read_link_counters(links.after), result)) {
      judge_counters(links,
                     {"nvlink-error",
                      "`nvidia-smi nvlink --errorcounters` shows them; reset the GPUs and, if they "
                      "recur, have the board examined"},
                     result);
    }
  });
}

}  // namespace stackpin::probe
