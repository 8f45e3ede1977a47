#include "probe/health.hpp"

#include <poll.h>

#include <algorithm>

#include "probe/cuda.hpp"
#include "probe/diagnosis.hpp"

namespace stackpin::probe {
namespace {

constexpr const char* reset_it = "stop its jobs, and run `nvidia-smi --gpu-reset`";

struct Recovery {
  unsigned action;
  const char* request;
  const char* hint;
};

constexpr std::array<Recovery, 7> recoveries = {{
    {nvml::recovery_reset, "this GPU to be reset", reset_it},
    {nvml::recovery_reboot, "this host to be rebooted", "reboot"},
    {nvml::recovery_drain, "this GPU's traffic with other GPUs to stop",
     "stop its jobs, and check again, since the driver may then ask for a reset"},
    {nvml::recovery_drain_and_reset, "this GPU to be drained and reset", reset_it},
    {nvml::recovery_imex, "the IMEX domain to be recovered",
     "stop the jobs that span its NVLink domain, and read nvidia-imex's log"},
    {nvml::recovery_bus_reset, "this GPU's PCIe bus to be reset", "stop its jobs, and reboot"},
    {nvml::recovery_system_reboot, "the whole system to be rebooted", "reboot"},
}};

}  // namespace

bool Monitor::answered(int status, Result& result) {
  if (nvml::is_fault(status)) {
    result.fail({"gpu-lost", "reset the GPU or reboot; if it recurs, have it reseated or replaced"},
                nvml::describe(status));
  } else if (status != 0) {
    result.skip(nvml::describe(status));
  }
  if (status == nvml::unknown_error) {
    result.remark(
        Severity::warning,
        {"driver-error",
         "look for an Xid in `dmesg`; a container that has lost its devices must be started again"},
        result.check.detail);
  }
  if (status == nvml::damaged_inforom) {
    result.remark(Severity::warning, {"driver-error", "ask the GPU's vendor to restore it"},
                  result.check.detail);
  }
  return status == 0;
}

void Monitor::attach() {
  if (m_attached) {
    return;
  }
  m_attached = true;
  m_status = m_api.start();
  // A MIG instance has the PCI address of the whole GPU, which is what has a health to ask about.
  if (m_status == 0 && (m_gpu.mig || m_api.by_uuid(m_gpu.uuid.c_str(), &m_device) != 0)) {
    m_status = m_api.by_pci_address(m_gpu.pci_address.c_str(), &m_device);
  }
}

int Monitor::ask_field(int id, unsigned scope, unsigned& value) {
  nvml::Field field = {.id = static_cast<unsigned>(id), .scope = scope};
  const int status = ask(m_api.fields, 1, &field);
  value = static_cast<unsigned>(nvml::value_of(field));
  if (status != 0) {
    return status;
  }
  // Drivers differ in what they say of a field that is newer than they are.
  return field.status == 0 || nvml::is_fault(field.status) ? field.status : nvml::not_supported;
}

void Monitor::sample() {
  nvml::Count events = 0;
  unsigned celsius = 0;
  unsigned milliwatts = 0;
  unsigned generation = 0;
  unsigned width = 0;
  m_clock_status = ask(m_api.clock_events, &events);
  if (m_clock_status == nvml::function_not_found) {
    m_clock_status = ask(m_api.clock_events_before_535, &events);
  }
  ask(m_api.temperature, nvml::die_sensor, &celsius);
  ask(m_api.milliwatts, &milliwatts);
  m_pcie_status = ask(m_api.pcie_generation, &generation);
  m_pcie_status = m_pcie_status != 0 ? m_pcie_status : ask(m_api.pcie_width, &width);
  m_clock_events |= events;
  m_lasting_events &= events;
  m_celsius = std::max(m_celsius, celsius);
  m_milliwatts = std::max(m_milliwatts, milliwatts);
  m_generation = std::max(m_generation, generation);
  m_width = std::max(m_width, width);
}

void Monitor::count_ecc_errors(nvml::Count in_sram, Result& result) {
  int enabled = 0;
  int pending = 0;
  if (!answered(ask(m_api.ecc_mode, &enabled, &pending), result)) {
    return;
  }
  if (enabled == 0) {
    result.skip("ECC is off");
    return;
  }
  nvml::Count corrected = 0;
  nvml::Count uncorrected = 0;
  if (!answered(ask(m_api.ecc_errors, nvml::uncorrected, nvml::since_driver_load, &uncorrected),
                result)) {
    return;
  }
  // The total may leave out the SRAM.
  uncorrected = std::max(uncorrected, in_sram);
  std::string detail = count_of(uncorrected, "uncorrected error");
  result.check.measurements["uncorrected_errors"] = static_cast<double>(uncorrected);
  if (ask(m_api.ecc_errors, nvml::corrected, nvml::since_driver_load, &corrected) == 0) {
    result.check.measurements["corrected_errors"] = static_cast<double>(corrected);
    detail += cat(" and ", corrected, " corrected");
  }
  result.pass(detail + " since the driver loaded");
  if (uncorrected != 0) {
    result.fail(trouble_of_status(cuda::ecc_uncorrectable), result.check.detail);
  }
}

void Monitor::check_ecc(Result& result) {
  nvml::SramErrors sram;
  sram = ask(m_api.sram_errors, &sram) == 0 ? sram : nvml::SramErrors();
  count_ecc_errors(sram.parity_errors + sram.double_bit_errors, result);
  if (sram.threshold_exceeded != 0) {
    result.fail({"ecc-error", "have the GPU replaced"},
                "its SRAM has had more uncorrected errors than NVIDIA allows in a GPU's life");
  }
}

void Monitor::check_remapping(Result& result) {
  check_rows(result);
  nvml::Repairs repairs;
  if (ask(m_api.repairs, &repairs) == 0 &&
      repairs.channel_pending + repairs.processor_pending != 0) {
    result.fail(
        {"remap-pending", reset_it},
        cat("a bad ", repairs.channel_pending != 0 ? "memory channel" : "group of processors",
            " waits for a spare to replace it"));
  }
  if (nvml::Unrepairable broken; ask(m_api.unrepairable, &broken) == 0 && broken.memory != 0) {
    result.fail({"remap-failed", "have the GPU replaced"}, "some of its memory cannot be repaired");
  }
}

void Monitor::check_rows(Result& result) {
  const Trouble needs_reset = {"remap-pending", reset_it};
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  const int status = ask(m_api.remapped_rows, &corrected, &uncorrected, &pending, &failed);
  // Before Ampere, pages are retired instead.
  if (int waiting = 0; status != 0 && ask(m_api.retirement_pending, &waiting) == 0) {
    result.pass("no page waits to be retired");
    if (waiting != 0) {
      result.fail(needs_reset, "a bad page waits to be retired");
    }
    return;
  }
  if (!answered(status, result)) {
    return;
  }
  result.check.measurements["remapped_rows"] = corrected + uncorrected;
  if (failed != 0) {
    result.fail({"remap-failed", "have the GPU replaced"}, "a bad row could not be remapped");
  } else if (pending != 0) {
    result.fail(needs_reset, "a bad row waits to be remapped");
  } else {
    result.pass(count_of(corrected + uncorrected, "row") + " remapped, none pending");
  }
}

void Monitor::check_recovery(Result& result) {
  unsigned action = 0;
  if (!answered(ask_field(nvml::recovery_field, 0, action), result)) {
    return;
  }
  if (action == nvml::recovery_none) {
    result.pass("the driver asks for no reset or reboot");
    return;
  }
  const auto* const known = std::ranges::find(recoveries, action, &Recovery::action);
  if (known == recoveries.end()) {
    result.fail({"needs-recovery", "`nvidia-smi -q` names it under GPU Recovery Action"},
                cat("the driver asks for recovery action ", action));
  } else {
    result.fail({"needs-recovery", known->hint}, cat("the driver asks for ", known->request));
  }
}

void Monitor::check_throttling(Result& result) {
  sample();
  if ((m_lasting_events & unsigned{nvml::hardware_slowdown}) != 0) {
    // A mere change of clocks may set it for a moment.
    poll(nullptr, 0, 200);
    sample();
  }
  if (!answered(m_clock_status, result)) {
    return;
  }
  const auto saw = [&](int event) { return (m_clock_events & static_cast<unsigned>(event)) != 0; };
  std::string heat;
  if (m_celsius != 0) {
    result.check.measurements["temperature_celsius"] = m_celsius;
    heat = cat(", at up to ", m_celsius, " C");
  }
  const Trouble cooling = {"throttled", "check the fans and the airflow"};
  if (saw(nvml::hardware_thermal)) {
    result.fail(cooling, "the hardware cut the clocks for heat" + heat);
  } else if (saw(nvml::power_brake)) {
    result.fail({"throttled", "check the power supplies and their cables"},
                "the power brake cut the clocks" + heat);
  } else if ((m_lasting_events & unsigned{nvml::hardware_slowdown}) != 0) {
    result.pass("the hardware holds the clocks down, and gives no cause" + heat);
    result.remark(Severity::warning, {"throttled", "check the cooling and the power supplies"},
                  result.check.detail);
  } else if (saw(nvml::software_thermal)) {
    result.pass("the driver lowered the clocks for heat" + heat);
    result.remark(Severity::warning, cooling, result.check.detail);
  } else {
    result.pass((saw(nvml::power_cap) ? "only by its power limit" : "none") + heat);
  }
}

void Monitor::check_mig(Result& result) {
  unsigned enabled = 0;
  unsigned pending = 0;
  if (!answered(ask(m_api.mig_mode, &enabled, &pending), result)) {
    return;
  }
  result.pass(enabled != 0 ? "on" : "off");
  if (enabled != pending) {
    result.remark(Severity::warning, {"mig-pending", "reset the GPU, or undo the change"},
                  cat("MIG mode turns ", pending != 0 ? "on" : "off", " at the next reset"));
  }
}

}  // namespace stackpin::probe
