// The health checks of a GPU's links: PCIe and NVLink.

#include <algorithm>
#include <array>

#include "probe/health.hpp"

namespace stackpin::probe {
namespace {

/// In GB/s each way, before the protocol's own costs.
double pcie_capacity(unsigned generation, unsigned width) {
  const double lane = generation < 3 ? 0.25 * generation : 1U << std::min(generation - 3, 8U);
  return lane * width;
}

/// A GPU that sits on a board with NVLinks, unlike a card, which may have no bridge.
struct Module {
  const char* name;
  /// How many links it has to switches. 0 where that differs between models.
  unsigned links;
  /// With this many GPUs the host has a whole board, which no hypervisor has parted. 0 for a model
  /// that is not known always to be linked.
  std::size_t board;
};

// The first that fits counts.
constexpr std::array<Module, 9> modules = {{{"GB200", 18, 4},
                                            {"GB300", 18, 4},
                                            {"B200", 18, 0},
                                            {"B300", 18, 0},
                                            {"H200", 18, 8},
                                            {"H100 80GB HBM3", 18, 8},
                                            {"A100-SXM", 12, 8},
                                            {"SXM", 0, 8},
                                            {"HBM3", 0, 8}}};

const Module* module_of(const NvidiaGpu& gpu) {
  const auto* const found = std::ranges::find_if(
      modules, [&](const Module& each) { return contains(gpu.name, each.name); });
  return found == modules.end() || contains(gpu.name, "H200 NVL") ? nullptr : found;
}

std::string describe_unusable(unsigned link, unsigned state) {
  return cat("link ", link,
             state == nvml::link_without_traffic ? " is active, with its traffic disabled"
                                                 : cat(" is in the unknown state ", state));
}

Trouble links_down() {
  return {"nvlink-down", inspect_nvlinks};
}

}  // namespace

/// From the sample that check_throttling() took. Only compare_siblings() can judge an idle link.
void Monitor::check_idle_pcie(Result& result) const {
  if (answered(m_pcie_status, result)) {
    result.check.measurements["idle_lanes"] = m_width;
    result.skip(cat("it has ", count_of(m_width, "lane"),
                    "; no copy kept it busy, and an idle link slows down"));
  }
}

void Monitor::check_pcie(Result& result) {
  if (m_host_bandwidth == 0) {
    check_idle_pcie(result);
    return;
  }
  unsigned best_generation = 0;
  unsigned best_width = 0;
  if (!answered(m_pcie_status, result) ||
      !answered(ask(m_api.best_pcie_generation, &best_generation), result) ||
      !answered(ask(m_api.best_pcie_width, &best_width), result)) {
    return;
  }
  const double capacity = pcie_capacity(m_generation, m_width);
  const double best = pcie_capacity(best_generation, best_width);
  const std::string link = cat("generation ", m_generation, " x", m_width);
  if (m_host_bandwidth > capacity * 1.1) {
    // Grace has its own link to the GPU, and a hypervisor may make up the figures.
    result.skip(cat("copies are faster than the reported link, ", link, ", could carry"));
    return;
  }
  result.check.measurements["generation"] = m_generation;
  result.check.measurements["lanes"] = m_width;
  result.pass(link);
  if (capacity < best) {
    result.check.detail += cat(", of generation ", best_generation, " x", best_width);
    // Many healthy hosts give a GPU half its lanes.
    result.remark(capacity * 2 < best ? Severity::warning : Severity::note,
                  {"slow-link", "unless its slot is wired so, have the GPU and its riser reseated"},
                  "under load, the link is at " + result.check.detail);
  }
  if (m_host_bandwidth < capacity / 10) {
    result.remark(Severity::warning,
                  {"slow-link", "look for PCIe errors in `dmesg`, and for other work on this link"},
                  cat("copies reach ", fixed(m_host_bandwidth, 1), " GB/s, where ", link,
                      " carries ", fixed(capacity, 0)));
  }
}

void Monitor::judge_without_links(bool has_links, Result& result) {
  if (needs_peers() && is_wired_to_switches()) {
    result.fail(links_down(), "no link is active, although the GPU is wired to NVSwitches");
    return;
  }
  result.skip(has_links ? "no link is active" : nvml::describe(nvml::not_supported));
  if (const Module* module = module_of(m_gpu); module != nullptr && needs_peers()) {
    const bool is_whole_board =
        module->board != 0 && m_host.nvml.gpus.size() + m_host.nvml.withheld >= module->board;
    result.report(is_whole_board && has_links ? Severity::error : Severity::warning, links_down(),
                  "no link is active, although its board has them");
  }
}

/// A dead switch takes links from every GPU alike, so siblings would not show it.
void Monitor::judge_links_to_switches(unsigned active, unsigned inactive, Result& result) {
  if (const Module* module = module_of(m_gpu); module != nullptr && active < module->links) {
    result.fail(links_down(),
                cat(count_of(active, "active link"), ", where this model has ", module->links));
  } else if (inactive != 0) {
    result.remark(Severity::warning, links_down(),
                  cat(inactive, " of its links to the fabric are inactive"));
  }
}

void Monitor::check_nvlink(Result& result) {
  unsigned active = 0;
  unsigned inactive = 0;
  Strings unusable;
  int refusal = 0;
  // A board may leave any link unwired, the first included.
  for (unsigned link = 0; link < nvml::most_nvlinks; ++link) {
    int coarse = 0;
    const int status = ask(m_api.nvlink_state, link, &coarse);
    if (nvml::is_fault(status) || status == nvml::unknown_error) {
      answered(status, result);
      return;
    }
    if (status != 0) {
      refusal = refusal != 0 ? refusal : status;
      continue;
    }
    // Only the field tells of a link that sleeps, or that carries no traffic.
    unsigned state = 0;
    state = ask_field(nvml::link_state_field, link, state) == 0 ? state : 0;
    state = std::max(state, static_cast<unsigned>(coarse));
    ++(state == nvml::link_inactive || state > nvml::link_asleep ? inactive : active);
    if (state > nvml::link_asleep) {
      unusable.push_back(describe_unusable(link, state));
    }
  }
  if (active + inactive == 0 && refusal != nvml::not_supported) {
    answered(refusal, result);
    return;
  }
  // For compare_siblings(), which needs no table of how many each board has.
  if (active + inactive != 0) {
    result.check.measurements["active_links"] = active;
    result.check.measurements["inactive_links"] = inactive;
  }
  if (!unusable.empty()) {
    result.fail(links_down(),
                cat(count_of(unusable.size(), "link"), " cannot be used: ", unusable[0]));
  } else if (active == 0) {
    judge_without_links(inactive != 0, result);
  } else {
    result.pass(count_of(active, "link") + " active");
    if (needs_peers() && is_wired_to_switches()) {
      judge_links_to_switches(active, inactive, result);
    }
  }
}

}  // namespace stackpin::probe
