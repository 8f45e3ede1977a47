// The probe's command line, and what it reads of the kernel's files.

#include <algorithm>
#include <array>

#include "formats/host_report.hpp"
#include "probe/diagnosis.hpp"
#include "probe/kernel_log.hpp"
#include "probe/options.hpp"
#include "probe/output.hpp"
#include "probe/runtime.hpp"
#include "sandbox.hpp"
#include "target.hpp"
#include "util/characters.hpp"
#include "util/text.hpp"

// In place of runtime.cpp, which replaces operator new and forbids exceptions. No driver is opened.
namespace stackpin::probe {

Library::Library(const char* /*name*/) : m_error("absent") {}

void* Library::find(const char* /*symbol*/) const {
  return m_handle;
}

std::string Library::path_of(const char* /*symbol*/) const {
  return m_error;
}

}  // namespace stackpin::probe

namespace stackpin::fuzz {
namespace {

constexpr std::array kernel_files = {
    "dev/kmsg",
    "proc/uptime",
    "proc/driver/nvidia/version",
    "sys/class/kfd/kfd/topology/nodes/1/properties",
    "sys/bus/pci/devices/0000:3b:00.0/vendor",
    "sys/bus/pci/devices/0000:3b:00.0/device",
    "sys/bus/pci/devices/0000:3b:00.0/class",
    "sys/class/infiniband/mlx5_0/ports/1/state",
    "sys/class/infiniband/mlx5_0/ports/1/rate",
    "sys/class/infiniband/mlx5_0/ports/1/counters/link_downed",
    "sys/bus/pci/devices/0000:00:01.0/0000:01:00.0/config",
};

/// The probe writes its JSON by hand, so stackpin must be able to read whatever went into it.
void check_report(const probe::Host& host, const probe::Result& result) {
  probe::Outcome outcome = {.checks = {result.check}, .findings = result.findings, .host = host};
  require(!probe::format_text(outcome).empty());
  // Only AMD processors that exist are read back.
  outcome.host->machine.amd_gpus.clear();
  must_accept([&] {
    const ProbeVerdict report = parse_host_report(probe::format_json(outcome), "the probe").verdict;
    require(report.findings.size() == result.findings.size());
    require(!is_utf8(result.check.detail) || report.checks.at(0).detail == result.check.detail);
  });
}

void kernel(const std::string& input) {
  const Strings parts = parts_of(input, kernel_files.size());
  for (std::size_t i = 0; i < kernel_files.size(); ++i) {
    put(fs::path("host") / kernel_files.at(i), parts[i]);
  }
  const std::string root = sandbox() / "host";
  const probe::Host host = {
      .machine = probe::read_machine(root),
      .nvml = {.gpus = {{.pci_address = "0000:00:01.0/0000:01:00.0/0000:02:00.0"}}},
      .network = probe::read_network(root, {})};
  const probe::Results logged = probe::check_kernel_log(host, root);
  for (const probe::Results& results : {logged, probe::check_gpudirect(host, root),
                                        probe::watch_port_errors(host.network, [] {})}) {
    for (const probe::Result& result : results) {
      check_report(host, result);
    }
  }
  refuse_unless(logged.at(0).failed() && !host.driver().empty() && !host.machine.amd_gpus.empty());
}

void options(const std::string& input) {
  const probe::Options given = probe::parse_options(split(input, '\f'));
  refuse_unless(given.error.empty());
  require(given.timeout_seconds > 0 && given.burn_seconds >= 0);
}

}  // namespace

Parsers probe_parsers() {
  return {{"kernel", kernel}, {"options", options}, {"json-text", [](const std::string& text) {
                                                       check_report({}, {{.detail = text}});
                                                     }}};
}

}  // namespace stackpin::fuzz
