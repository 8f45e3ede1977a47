#include "probe/nvml.hpp"

#include "probe/text.hpp"

namespace stackpin::probe::nvml {

Count value_of(const Field& field) {
  if (field.type == unsigned_32 || field.type == signed_32) {
    return field.value & 0xffffffffU;
  }
  return field.type == unsigned_16 ? field.value & 0xffffU : field.value;
}

std::string describe(int status) {
  switch (status) {
    case not_supported:
      return "this GPU does not report it";
    case no_permission:
      return "this user may not read it";
    case insufficient_power:
      return "the GPU's power cables are not attached properly";
    case interrupt_fault:
      return "the GPU's interrupts do not reach the kernel";
    case damaged_inforom:
      return "the GPU's InfoROM, which keeps its error records, is damaged";
    case library_not_found:
      return "libnvidia-ml.so.1 is not there to ask";
    case function_not_found:
      return "this driver does not report it";
    case gpu_is_lost:
      return "the GPU has fallen off the bus";
    case reset_required:
      return "the GPU needs a reset";
    case version_mismatch:
      return "NVML and the kernel module differ in version";
    default:
      return cat("NVML gave error ", status);
  }
}

}  // namespace stackpin::probe::nvml
