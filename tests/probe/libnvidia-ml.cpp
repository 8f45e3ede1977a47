// The NVML half of the stand-in driver. libcuda.cpp tells how to set its GPUs and faults.

#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>

#include "machine.hpp"
#include "probe/nvml.hpp"

namespace nvml = stackpin::probe::nvml;
using nvml::Count;
using nvml::Device;

#define X(name, symbol, parameters) extern "C" int symbol parameters;
STACKPIN_NVML_FUNCTIONS(X)
#undef X

namespace {

constexpr int uninitialized = 1;
constexpr int invalid_argument = 2;
constexpr int not_found = 6;
constexpr int wrong_struct_version = 25;

/// The handle of a MIG instance is that of its GPU, plus a multiple of this.
constexpr Count instance_step = 1000;

bool initialized = false;

int gpu_of(Device device) {
  return static_cast<int>(reinterpret_cast<Count>(device) % instance_step) - 1;
}

template <typename Value = unsigned>
Value setting(const char* name, Device device, long otherwise = 0) {
  return static_cast<Value>(standin::fault(name, gpu_of(device)).value_or(otherwise));
}

int injected(const char* function, Device device) {
  // "nvml" stands for every function that is asked of a GPU.
  const int status =
      setting<int>(function, device, device == nullptr ? 0 : setting<int>("nvml", device));
  if (status == -1) {
    standin::hang();
  }
  return initialized ? status : uninitialized;
}

#define ON_DEVICE(device)                              \
  if (const int status = injected(__func__, device)) { \
    return status;                                     \
  }

int give_handle(int gpu, Device* device) {
  *device = reinterpret_cast<Device>(static_cast<Count>(gpu) + 1);
  const int status = setting<int>("lost", *device);
  return status == 1 ? nvml::gpu_is_lost : status;
}

int give_text(const std::string& text, char* buffer, unsigned room) {
  std::snprintf(buffer, room, "%s", text.c_str());
  return 0;
}

int give_version(const char* name, Device device, const std::string& otherwise, char* buffer,
                 unsigned room) {
  return give_text(standin::text_fault(name, gpu_of(device)).value_or(otherwise), buffer, room);
}

Count field_value(Device device, const nvml::Field& field) {
  if (field.id == nvml::recovery_field) {
    return setting<Count>("recovery", device);
  }
  if (field.id == nvml::link_state_field) {
    const long awake = field.scope < setting("nvlinks", device, 18) ? 1 : 0;
    const long state = field.scope < setting("sleeping", device) ? nvml::link_asleep : awake;
    return field.scope == 0 ? setting<Count>("link-state", device, state)
                            : static_cast<Count>(state);
  }
  // Errors are counted on the first link alone.
  static std::map<unsigned, Count> readings;
  const std::string name = "field-" + std::to_string(field.id);
  return field.scope != 0
             ? 0
             : setting<Count>(name.c_str(), device) +
                   (readings[field.id]++ * setting<Count>((name + "-grows").c_str(), device));
}

template <typename Fabric>
int give_fabric(Device device, Fabric* fabric) {
  fabric->state = setting<unsigned char>("fabric", device, nvml::fabric_completed);
  fabric->status = setting<int>("fabric-status", device);
  return 0;
}

}  // namespace

int nvmlInit_v2() {
  initialized = true;
  const int status = injected(__func__, nullptr);
  initialized = status == 0;
  return status;
}

int nvmlSystemGetDriverVersion(char* version, unsigned room) {
  ON_DEVICE(nullptr)
  return give_text(standin::driver(), version, room);
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  ON_DEVICE(nullptr)
  *count = static_cast<unsigned>(standin::gpu_count());
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  ON_DEVICE(nullptr)
  return give_handle(standin::gpu_count() - 1 - static_cast<int>(index), device);
}

int nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  ON_DEVICE(nullptr)
  for (int gpu = 0; gpu < standin::gpu_count(); ++gpu) {
    if (standin::uuid(gpu) == uuid) {
      return give_handle(gpu, device);
    }
  }
  return not_found;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, Device* device) {
  ON_DEVICE(nullptr)
  for (int gpu = 0; gpu < standin::gpu_count(); ++gpu) {
    if (strcasecmp(standin::pci_address(gpu).c_str(), address) == 0) {
      return give_handle(gpu, device);
    }
  }
  return not_found;
}

int nvmlDeviceGetName(Device device, char* name, unsigned room) {
  ON_DEVICE(nullptr)
  return device == nullptr ? invalid_argument : give_text(standin::model(), name, room);
}

int nvmlDeviceGetUUID(Device device, char* uuid, unsigned room) {
  ON_DEVICE(nullptr)
  const auto place = static_cast<unsigned>(reinterpret_cast<Count>(device) / instance_step);
  const int gpu = gpu_of(device);
  return give_text(place == 0 ? standin::uuid(gpu) : standin::instance_uuid(gpu, place - 1), uuid,
                   room);
}

int nvmlDeviceGetPciInfo_v3(Device device, nvml::PciInfo* pci) {
  ON_DEVICE(nullptr)
  std::snprintf(pci->address.data(), pci->address.size(), "0000%s",
                standin::pci_address(gpu_of(device)).c_str());
  pci->subsystem_id = setting("board", device);
  return 0;
}

int nvmlDeviceGetCudaComputeCapability(Device, int* major, int* minor) {
  ON_DEVICE(nullptr)
  *major = standin::capability_major();
  *minor = standin::capability_minor();
  return 0;
}

int nvmlDeviceGetMemoryInfo(Device device, nvml::Memory* memory) {
  ON_DEVICE(device)
  const Count bytes = standin::reported_memory_bytes(gpu_of(device));
  *memory = {bytes, bytes, 0};
  return 0;
}

int nvmlDeviceGetEccMode(Device device, int* current, int* pending) {
  ON_DEVICE(device)
  *current = *pending = 1 - setting<int>("ecc-off", device);
  return 0;
}

int nvmlDeviceGetTotalEccErrors(Device device, int type, int counter, Count* count) {
  ON_DEVICE(device)
  // Errors from before the last reset are no fault of a GPU now.
  *count = setting<Count>(type == nvml::corrected ? "corrected" : "ecc", device) +
           (counter == nvml::since_driver_load ? 0 : 5);
  return 0;
}

int nvmlDeviceGetRemappedRows(Device device, unsigned* corrected, unsigned* uncorrected,
                              unsigned* pending, unsigned* failed) {
  ON_DEVICE(device)
  *corrected = setting("remapped", device, 1);
  *uncorrected = 0;
  *pending = setting("remap-pending", device);
  *failed = setting("remap-failed", device);
  return standin::capability_major() >= 8 ? 0 : nvml::not_supported;
}

int nvmlDeviceGetRetiredPagesPendingStatus(Device device, int* pending) {
  ON_DEVICE(device)
  *pending = setting<int>("retire-pending", device);
  return standin::capability_major() < 8 ? 0 : nvml::not_supported;
}

int nvmlDeviceGetCurrentClocksEventReasons(Device device, Count* events) {
  ON_DEVICE(device)
  *events = setting<Count>("throttle", device);
  return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Device device, Count* events) {
  ON_DEVICE(device)
  *events = setting<Count>("throttle", device);
  return 0;
}

int nvmlDeviceGetTemperature(Device device, int, unsigned* celsius) {
  ON_DEVICE(device)
  if (const auto path = standin::text_fault("rewrite")) {
    std::ofstream(*path) << standin::text_fault("rewrite-with").value_or("");
  }
  *celsius = setting("celsius", device, 45);
  return 0;
}

int nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  ON_DEVICE(device)
  // Like a real link, it has gone back to sleep by the time that the copies are long over.
  static int asked = 0;
  *generation = ++asked <= 2 ? setting("generation", device, 5) : 1;
  return 0;
}

int nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* width) {
  ON_DEVICE(device)
  *width = setting("lanes", device, 16);
  return 0;
}

int nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) {
  ON_DEVICE(device)
  *generation = setting("best-generation", device, 5);
  return 0;
}

int nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* width) {
  ON_DEVICE(device)
  *width = setting("best-lanes", device, 16);
  return 0;
}

int nvmlDeviceGetNvLinkState(Device device, unsigned link, int* active) {
  ON_DEVICE(device)
  if (link < setting("first-link", device)) {
    return nvml::not_supported;
  }
  *active = link >= setting("sleeping", device) && link < setting("nvlinks", device, 18) ? 1 : 0;
  return link < 18 ? 0 : invalid_argument;
}

int nvmlDeviceGetFieldValues(Device device, int count, nvml::Field* fields) {
  ON_DEVICE(device)
  for (nvml::Field* field = fields; field != fields + count; ++field) {
    field->status = setting("no-fields", device) != 0 ? invalid_argument : 0;
    field->type = nvml::unsigned_32;
    // Only the union's low bytes count for that type.
    field->value = field_value(device, *field) | (Count{0xdead} << 32U);
  }
  return 0;
}

int nvmlDeviceGetVbiosVersion(Device device, char* version, unsigned room) {
  ON_DEVICE(nullptr)
  return give_version("vbios", device, "96.00.00.00.01", version, room);
}

int nvmlDeviceGetInforomImageVersion(Device device, char* version, unsigned room) {
  ON_DEVICE(nullptr)
  return give_version("inforom", device, "G000.0000.00.01", version, room);
}

int nvmlDeviceGetGspFirmwareVersion(Device device, char* version) {
  ON_DEVICE(nullptr)
  return give_version("gsp", device, standin::driver(), version, 64);
}

int nvmlDeviceGetSramEccErrorStatus(Device device, nvml::SramErrors* errors) {
  ON_DEVICE(device)
  errors->parity_errors = setting<Count>("sram-errors", device);
  errors->threshold_exceeded = setting("sram-worn", device);
  return 0;
}

int nvmlDeviceGetRepairStatus(Device device, nvml::Repairs* repairs) {
  ON_DEVICE(device)
  repairs->channel_pending = setting("repair-pending", device);
  return 0;
}

int nvmlDeviceGetUnrepairableMemoryFlag_v1(Device device, nvml::Unrepairable* flags) {
  ON_DEVICE(device)
  flags->memory = setting("unrepairable", device);
  return 0;
}

int nvmlDeviceGetPowerUsage(Device device, unsigned* milliwatts) {
  ON_DEVICE(device)
  *milliwatts = 70'000;
  return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(Device device, unsigned* count) {
  ON_DEVICE(device)
  *count = 7;
  return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Device device, unsigned place, Device* instance) {
  ON_DEVICE(device)
  *instance =
      reinterpret_cast<Device>(reinterpret_cast<Count>(device) + ((place + 1) * instance_step));
  return place < setting("instances", device, 1) ? 0 : not_found;
}

int nvmlDeviceGetGpuFabricInfoV(Device device, nvml::FabricV3* fabric) {
  ON_DEVICE(device)
  // Without a summary, it is a driver that has only version 2.
  const auto summary = standin::fault("fabric-summary", gpu_of(device));
  if (summary && fabric->version == 0x03000028) {
    fabric->summary = static_cast<unsigned char>(*summary);
  } else if (fabric->version != 0x02000024) {
    return wrong_struct_version;
  }
  // By default, the first four conditions are known to be false.
  fabric->health = setting("fabric-health", device, 0xaa);
  return give_fabric(device, fabric);
}

int nvmlDeviceGetGpuFabricInfo(Device device, nvml::Fabric* fabric) {
  ON_DEVICE(device)
  return give_fabric(device, fabric);
}

int nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  ON_DEVICE(device)
  *current = setting("mig", device);
  *pending = *current ^ setting("mig-pending", device);
  return 0;
}
