// A GPU's place in the fabric behind the NVSwitches.

#include <algorithm>

#include "probe/cuda.hpp"
#include "probe/diagnosis.hpp"
#include "probe/health.hpp"

namespace stackpin::probe {
namespace {

/// A field of the health mask. 0 means that the driver cannot tell, so a healthy mask need not be
/// 0.
struct Condition {
  unsigned shift;
  unsigned bits;
  unsigned healthy;
  /// The greatest value that nvml.h names.
  unsigned last;
  Severity severity;
  const char* otherwise;
};

// The errors are those for which NVIDIA's kernel module calls the fabric unhealthy.
constexpr std::array<Condition, 8> conditions = {{
    {nvml::bandwidth_shift, 2, 2, 2, Severity::warning,
     "the fabric gives it less than its full bandwidth"},
    {nvml::route_recovery_shift, 2, 2, 2, Severity::warning, "its routes are being recovered"},
    {nvml::bad_route_shift, 2, 2, 2, Severity::error, "its route through the fabric is unhealthy"},
    {nvml::timeout_shift, 2, 2, 2, Severity::error,
     "it is recovering from an access that timed out"},
    {nvml::configuration_shift, 4, 1, 9, Severity::error,
     "its configuration for the fabric is wrong"},
    {nvml::partition_shift, 2, 1, 2, Severity::error, "it belongs to no partition of the fabric"},
    {nvml::manager_shift, 2, 1, 2, Severity::warning, "the rack's fabric manager is disconnected"},
    {nvml::capacity_shift, 3, 1, 3, Severity::warning, "its access to the fabric is limited"},
}};

Trouble degraded() {
  return {"fabric-degraded",
          "`nvidia-smi -q` shows it under Fabric; read the fabric manager's log"};
}

void judge_fabric_health(const nvml::FabricV3& fabric, Result& result) {
  const std::string mask = cat(" (health mask 0x", hex(fabric.health, 1), ")");
  unsigned unread = fabric.health;
  for (const Condition& condition : conditions) {
    const unsigned ones = (1U << condition.bits) - 1;
    const unsigned value = (fabric.health >> condition.shift) & ones;
    unread &= ~(ones << condition.shift);
    if (value > condition.last) {
      result.fail(degraded(), "the driver gives a condition that is not known" + mask);
    } else if (value != 0 && value != condition.healthy) {
      result.report(condition.severity, degraded(), condition.otherwise + mask);
    }
  }
  // A later driver may add fields, which are not 0 on a healthy GPU either. Its summary covers
  // them.
  if (result.failed() || fabric.summary == nvml::summary_healthy) {
    return;
  }
  if (fabric.summary == nvml::summary_limited) {
    if (result.findings.empty()) {
      result.remark(Severity::warning, degraded(), "the fabric's capacity is limited" + mask);
    }
  } else if (fabric.summary != nvml::summary_absent) {
    result.fail(degraded(), "the driver does not call the fabric healthy" + mask);
  } else if (unread != 0) {
    result.skip("the driver gives a field that is not known" + mask);
    result.remark(Severity::warning, degraded(), result.check.detail);
  }
}

}  // namespace

int Monitor::ask_fabric(nvml::FabricV3& fabric) {
  if (ask(m_api.fabric, &fabric) == 0) {
    return 0;
  }
  fabric = {.version = nvml::fabric_v2};
  if (ask(m_api.fabric, &fabric) == 0) {
    return 0;
  }
  nvml::Fabric oldest = {};
  const int status = ask(m_api.unversioned_fabric, &oldest);
  fabric = {.status = oldest.status, .state = oldest.state};
  return status;
}

/// GPUs before Hopper do not register, but their switches are on the PCI bus.
bool Monitor::is_wired_to_switches() {
  nvml::FabricV3 fabric;
  return m_host.machine.has_nvswitch ||
         (ask_fabric(fabric) == 0 && fabric.state != nvml::fabric_absent);
}

void Monitor::check_fabric(Result& result) {
  nvml::FabricV3 fabric;
  if (!answered(ask_fabric(fabric), result)) {
    return;
  }
  const Trouble not_ready = trouble_of_status(cuda::system_not_ready);
  if (fabric.state == nvml::fabric_absent) {
    result.skip("this GPU does not register with a fabric");
  } else if (fabric.state > nvml::fabric_completed) {
    result.fail(degraded(), cat("its registration is in the unknown state ", fabric.state));
  } else if (fabric.state != nvml::fabric_completed && (needs_peers() || !m_host.cuda.works())) {
    result.fail(not_ready, "the GPU has not registered with the fabric manager");
  } else if (fabric.state != nvml::fabric_completed) {
    result.skip("CUDA starts, although the GPU has not registered with a fabric manager");
    result.remark(Severity::warning, not_ready, result.check.detail);
  } else if (fabric.status == nvml::not_supported && needs_peers()) {
    // So the kernel module answers for a GPU that belongs in a fabric, and has no way to it.
    result.fail(degraded(), "the driver has taken this GPU out of the fabric, as degraded");
  } else if (fabric.status == nvml::not_supported) {
    result.skip("this GPU is out of the fabric, and has no peer to reach");
  } else if (fabric.status != 0) {
    result.fail(not_ready, "registering with the fabric failed: " + nvml::describe(fabric.status));
  } else {
    result.pass("registered with the fabric manager");
    judge_fabric_health(fabric, result);
  }
}

}  // namespace stackpin::probe
