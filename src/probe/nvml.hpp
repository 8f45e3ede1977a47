#pragma once

// The part of NVML that the probe uses. tests/probe/declarations.cc checks every line of these
// lists, and each struct, against NVIDIA's nvml.h.

#include <array>
#include <cstddef>
#include <string>

#include "probe/runtime.hpp"

namespace stackpin::probe::nvml {

using Device = void*;
using Count = unsigned long long;

struct PciInfo {
  std::array<char, 16> short_address;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> address;
};

struct Memory {
  Count total;
  Count free;
  Count used;
};

struct Fabric {
  std::array<unsigned char, 16> cluster;
  int status;
  unsigned clique;
  unsigned char state;
};

struct FabricV3 {
  unsigned version = sizeof(FabricV3) | (3U << 24U);
  std::array<unsigned char, 16> cluster = {};
  int status = 0;
  unsigned clique = 0;
  unsigned char state = 0;
  unsigned health = 0;
  unsigned char summary = 0;
};

/// Version 2 ends before the summary.
inline constexpr unsigned fabric_v2 = offsetof(FabricV3, summary) | (2U << 24U);

struct SramErrors {
  unsigned version = sizeof(SramErrors) | (1U << 24U);
  std::array<Count, 3> lifetime = {};
  /// The uncorrected ones since the driver loaded.
  Count parity_errors = 0;
  Count double_bit_errors = 0;
  std::array<Count, 6> others = {};
  unsigned threshold_exceeded = 0;
};

struct Repairs {
  unsigned version = sizeof(Repairs) | (1U << 24U);
  unsigned channel_pending = 0;
  unsigned processor_pending = 0;
};

struct Unrepairable {
  unsigned memory = 0;
};

struct Field {
  unsigned id = 0;
  /// Such as the link that it is about.
  unsigned scope = 0;
  long long time = 0;
  long long latency = 0;
  int type = 0;
  int status = 0;
  /// A union. Every field that the probe reads is a whole number, as wide as `type` says.
  Count value = 0;
};

// clang-format off
#define STACKPIN_NVML_CONSTANTS(X) \
  X(not_supported, 3, NVML_ERROR_NOT_SUPPORTED) \
  X(no_permission, 4, NVML_ERROR_NO_PERMISSION) \
  X(insufficient_power, 8, NVML_ERROR_INSUFFICIENT_POWER) \
  X(interrupt_fault, 11, NVML_ERROR_IRQ_ISSUE) \
  X(library_not_found, 12, NVML_ERROR_LIBRARY_NOT_FOUND) \
  X(function_not_found, 13, NVML_ERROR_FUNCTION_NOT_FOUND) \
  X(damaged_inforom, 14, NVML_ERROR_CORRUPTED_INFOROM) \
  X(gpu_is_lost, 15, NVML_ERROR_GPU_IS_LOST) \
  X(reset_required, 16, NVML_ERROR_RESET_REQUIRED) \
  X(blocked_by_system, 17, NVML_ERROR_OPERATING_SYSTEM) \
  X(version_mismatch, 18, NVML_ERROR_LIB_RM_VERSION_MISMATCH) \
  X(unknown_error, 999, NVML_ERROR_UNKNOWN) \
  X(corrected, 0, NVML_MEMORY_ERROR_TYPE_CORRECTED) \
  X(uncorrected, 1, NVML_MEMORY_ERROR_TYPE_UNCORRECTED) \
  X(since_driver_load, 0, NVML_VOLATILE_ECC) \
  X(die_sensor, 0, NVML_TEMPERATURE_GPU) \
  X(power_cap, 0x4, nvmlClocksEventReasonSwPowerCap) \
  X(hardware_slowdown, 0x8, nvmlClocksThrottleReasonHwSlowdown) \
  X(software_thermal, 0x20, nvmlClocksEventReasonSwThermalSlowdown) \
  X(hardware_thermal, 0x40, nvmlClocksThrottleReasonHwThermalSlowdown) \
  X(power_brake, 0x80, nvmlClocksThrottleReasonHwPowerBrakeSlowdown) \
  X(unsigned_32, 1, NVML_VALUE_TYPE_UNSIGNED_INT) \
  X(signed_32, 5, NVML_VALUE_TYPE_SIGNED_INT) \
  X(unsigned_16, 6, NVML_VALUE_TYPE_UNSIGNED_SHORT) \
  X(pcie_replays, 94, NVML_FI_DEV_PCIE_REPLAY_COUNTER) \
  X(pcie_rollovers, 95, NVML_FI_DEV_PCIE_REPLAY_ROLLOVER_COUNTER) \
  X(pcie_non_fatal_errors, 179, NVML_FI_DEV_PCIE_COUNT_NON_FATAL_ERROR) \
  X(pcie_fatal_errors, 180, NVML_FI_DEV_PCIE_COUNT_FATAL_ERROR) \
  X(link_replays, 161, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY) \
  X(link_recoveries, 162, NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY) \
  X(link_crc_errors, 163, NVML_FI_DEV_NVLINK_ERROR_DL_CRC) \
  X(link5_receive_errors, 208, NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS) \
  X(link5_integrity_errors, 211, NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS) \
  X(link5_recoveries, 215, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS) \
  X(link5_symbol_errors, 221, NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS) \
  X(link_state_field, 165, NVML_FI_DEV_NVLINK_GET_STATE) \
  X(link_inactive, 0, NVML_NVLINK_STATE_INACTIVE) \
  X(link_asleep, 2, NVML_NVLINK_STATE_SLEEP) \
  X(link_without_traffic, 3, NVML_NVLINK_STATE_ACTIVE_TRAFFIC_DISABLED) \
  X(recovery_field, 230, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION) \
  X(recovery_none, 0, NVML_GPU_RECOVERY_ACTION_NONE) \
  X(recovery_reset, 1, NVML_GPU_RECOVERY_ACTION_GPU_RESET) \
  X(recovery_reboot, 2, NVML_GPU_RECOVERY_ACTION_NODE_REBOOT) \
  X(recovery_drain, 3, NVML_GPU_RECOVERY_ACTION_DRAIN_P2P) \
  X(recovery_drain_and_reset, 4, NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET) \
  X(recovery_imex, 5, NVML_GPU_RECOVERY_ACTION_RECOVER_IMEX_DOMAIN) \
  X(recovery_bus_reset, 6, NVML_GPU_RECOVERY_ACTION_BUS_RESET) \
  X(recovery_system_reboot, 7, NVML_GPU_RECOVERY_ACTION_SYSTEM_REBOOT) \
  X(bandwidth_shift, 0, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW) \
  X(route_recovery_shift, 2, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY) \
  X(bad_route_shift, 4, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY) \
  X(timeout_shift, 6, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY) \
  X(configuration_shift, 8, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION) \
  X(partition_shift, 12, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_PARTITION_ASSIGNED) \
  X(manager_shift, 14, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_GFM_STATE) \
  X(capacity_shift, 18, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_CAPACITY) \
  X(summary_absent, 0, NVML_GPU_FABRIC_HEALTH_SUMMARY_NOT_SUPPORTED) \
  X(summary_healthy, 1, NVML_GPU_FABRIC_HEALTH_SUMMARY_HEALTHY) \
  X(summary_limited, 3, NVML_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY) \
  X(fabric_absent, 0, NVML_GPU_FABRIC_STATE_NOT_SUPPORTED) \
  X(fabric_completed, 3, NVML_GPU_FABRIC_STATE_COMPLETED)

#define STACKPIN_NVML_FUNCTIONS(X) \
  X(init, nvmlInit_v2, ()) \
  X(driver_version, nvmlSystemGetDriverVersion, (char*, unsigned)) \
  X(device_count, nvmlDeviceGetCount_v2, (unsigned*)) \
  X(by_index, nvmlDeviceGetHandleByIndex_v2, (unsigned, nvml::Device*)) \
  X(by_uuid, nvmlDeviceGetHandleByUUID, (const char*, nvml::Device*)) \
  X(by_pci_address, nvmlDeviceGetHandleByPciBusId_v2, (const char*, nvml::Device*)) \
  X(name, nvmlDeviceGetName, (nvml::Device, char*, unsigned)) \
  X(uuid, nvmlDeviceGetUUID, (nvml::Device, char*, unsigned)) \
  X(pci_info, nvmlDeviceGetPciInfo_v3, (nvml::Device, nvml::PciInfo*)) \
  X(capability, nvmlDeviceGetCudaComputeCapability, (nvml::Device, int*, int*)) \
  X(memory, nvmlDeviceGetMemoryInfo, (nvml::Device, nvml::Memory*)) \
  X(vbios_version, nvmlDeviceGetVbiosVersion, (nvml::Device, char*, unsigned)) \
  X(inforom_version, nvmlDeviceGetInforomImageVersion, (nvml::Device, char*, unsigned)) \
  X(gsp_version, nvmlDeviceGetGspFirmwareVersion, (nvml::Device, char*)) \
  X(ecc_mode, nvmlDeviceGetEccMode, (nvml::Device, int*, int*)) \
  X(ecc_errors, nvmlDeviceGetTotalEccErrors, (nvml::Device, int, int, nvml::Count*)) \
  X(sram_errors, nvmlDeviceGetSramEccErrorStatus, (nvml::Device, nvml::SramErrors*)) \
  X(repairs, nvmlDeviceGetRepairStatus, (nvml::Device, nvml::Repairs*)) \
  X(unrepairable, nvmlDeviceGetUnrepairableMemoryFlag_v1, (nvml::Device, nvml::Unrepairable*)) \
  X(remapped_rows, nvmlDeviceGetRemappedRows, (nvml::Device, unsigned*, unsigned*, unsigned*, \
                                               unsigned*)) \
  X(retirement_pending, nvmlDeviceGetRetiredPagesPendingStatus, (nvml::Device, int*)) \
  X(clock_events, nvmlDeviceGetCurrentClocksEventReasons, (nvml::Device, nvml::Count*)) \
  X(clock_events_before_535, nvmlDeviceGetCurrentClocksThrottleReasons, (nvml::Device, \
                                                                         nvml::Count*)) \
  X(temperature, nvmlDeviceGetTemperature, (nvml::Device, int, unsigned*)) \
  X(milliwatts, nvmlDeviceGetPowerUsage, (nvml::Device, unsigned*)) \
  X(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration, (nvml::Device, unsigned*)) \
  X(pcie_width, nvmlDeviceGetCurrPcieLinkWidth, (nvml::Device, unsigned*)) \
  X(best_pcie_generation, nvmlDeviceGetMaxPcieLinkGeneration, (nvml::Device, unsigned*)) \
  X(best_pcie_width, nvmlDeviceGetMaxPcieLinkWidth, (nvml::Device, unsigned*)) \
  X(nvlink_state, nvmlDeviceGetNvLinkState, (nvml::Device, unsigned, int*)) \
  X(fabric, nvmlDeviceGetGpuFabricInfoV, (nvml::Device, nvml::FabricV3*)) \
  X(unversioned_fabric, nvmlDeviceGetGpuFabricInfo, (nvml::Device, nvml::Fabric*)) \
  X(fields, nvmlDeviceGetFieldValues, (nvml::Device, int, nvml::Field*)) \
  X(most_instances, nvmlDeviceGetMaxMigDeviceCount, (nvml::Device, unsigned*)) \
  X(instance, nvmlDeviceGetMigDeviceHandleByIndex, (nvml::Device, unsigned, nvml::Device*)) \
  X(mig_mode, nvmlDeviceGetMigMode, (nvml::Device, unsigned*, unsigned*))
// clang-format on

#define X(name, value, official) inline constexpr int name = value;
STACKPIN_NVML_CONSTANTS(X)
#undef X

inline constexpr unsigned most_nvlinks = 36;

/// Only a child process may make one.
struct Api {
  Library library{"libnvidia-ml.so.1"};
#define X(name, symbol, parameters) \
  Function<int parameters, function_not_found> name{library, #symbol};
  STACKPIN_NVML_FUNCTIONS(X)
#undef X

  [[nodiscard]] int start() const { return library.error().empty() ? init() : library_not_found; }
};

/// A field's value, without the bytes of the union that its type leaves unset.
Count value_of(const Field& field);

/// Why a call gave nothing, as a clause.
std::string describe(int status);

/// Whether a GPU that gives no handle is only kept from us, as a scheduler does with other jobs'.
inline bool is_withheld(int status) {
  return status == no_permission || status == blocked_by_system || status == not_supported;
}

/// Whether a status speaks of the GPU's health, and not of what NVML can tell.
inline bool is_fault(int status) {
  return status == gpu_is_lost || status == reset_required || status == insufficient_power ||
         status == interrupt_fault;
}

}  // namespace stackpin::probe::nvml
