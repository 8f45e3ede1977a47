#pragma once

#include "probe/counters.hpp"
#include "probe/host.hpp"
#include "probe/nvml.hpp"
#include "probe/result.hpp"

namespace stackpin::probe {

inline constexpr const char* inspect_nvlinks =
    "`nvidia-smi nvlink --status` shows which; reset the GPUs, and check any bridge";

/// One GPU as NVML sees it. What NVML cannot tell is skipped, with the reason.
class Monitor {
 public:
  Monitor(const Host& host, const NvidiaGpu& gpu) : m_host(host), m_gpu(gpu) {}

  /// Starts NVML, which is slow, unless that was done. Any query does this too.
  void attach();

  /// Call it under load: an idle GPU lowers its clocks and its PCIe generation.
  void sample();

  void note_host_bandwidth(double gigabytes_per_second) { m_host_bandwidth = gigabytes_per_second; }

  /// The most that a sample has shown. 0 if NVML does not say.
  [[nodiscard]] unsigned watts() const { return m_milliwatts / 1000; }

  void check_ecc(Result& result);
  void check_remapping(Result& result);
  void check_recovery(Result& result);
  void check_throttling(Result& result);
  void check_pcie(Result& result);
  void check_nvlink(Result& result);
  void check_fabric(Result& result);
  void check_mig(Result& result);

  /// Reads the links' error counters, pauses for the load, and reads them again.
  void watch_errors(const Channel& channel);

 private:
  template <typename Function, typename... Arguments>
  int ask(const Function& function, Arguments... arguments) {
    attach();
    return m_status != 0 ? m_status : function(m_device, arguments...);
  }

  int ask_field(int id, unsigned scope, unsigned& value);
  int ask_fabric(nvml::FabricV3& fabric);
  /// These add the counters that the GPU has, and give NVML's status.
  int read_counters(std::span<const Counter> counters, unsigned scope, const std::string& place,
                    Readings& readings);
  int read_link_counters(Readings& readings);

  void count_ecc_errors(nvml::Count in_sram, Result& result);
  void check_rows(Result& result);
  void check_idle_pcie(Result& result) const;
  void judge_links_to_switches(unsigned active, unsigned inactive, Result& result);
  /// For a GPU with no active NVLink.
  void judge_without_links(bool has_links, Result& result);

  /// Whether it has another GPU to talk to, and is in a mode that lets it.
  [[nodiscard]] bool needs_peers() const { return !m_gpu.mig && !m_host.has_lone_gpu(); }
  [[nodiscard]] bool is_wired_to_switches();

  /// Whether NVML answered. If it did not, this settles the check.
  static bool answered(int status, Result& result);

  const Host& m_host;
  const NvidiaGpu& m_gpu;
  nvml::Api m_api;
  bool m_attached = false;
  int m_status = 0;
  nvml::Device m_device = nullptr;

  /// Those that every sample had.
  nvml::Count m_lasting_events = ~nvml::Count{0};
  /// The union, or the greatest, of the samples.
  nvml::Count m_clock_events = 0;
  unsigned m_celsius = 0;
  unsigned m_milliwatts = 0;
  unsigned m_generation = 0;
  unsigned m_width = 0;
  int m_clock_status = 0;
  int m_pcie_status = 0;
  double m_host_bandwidth = 0;
};

}  // namespace stackpin::probe
