#pragma once

// The part of the CUDA driver API that the probe uses. tests/probe/declarations.cc checks every
// line of these lists against NVIDIA's cuda.h.

#include <array>
#include <cstddef>
#include <string>

#include "probe/runtime.hpp"

namespace stackpin::probe::cuda {

using Address = unsigned long long;
using Handle = void*;

struct Uuid {
  std::array<unsigned char, 16> bytes;
};

// clang-format off
#define STACKPIN_CUDA_CONSTANTS(X) \
  X(out_of_memory, 2, CUDA_ERROR_OUT_OF_MEMORY) \
  X(stub_library, 34, CUDA_ERROR_STUB_LIBRARY) \
  X(device_unavailable, 46, CUDA_ERROR_DEVICE_UNAVAILABLE) \
  X(no_device, 100, CUDA_ERROR_NO_DEVICE) \
  X(invalid_device, 101, CUDA_ERROR_INVALID_DEVICE) \
  X(not_licensed, 102, CUDA_ERROR_DEVICE_NOT_LICENSED) \
  X(no_binary_for_gpu, 209, CUDA_ERROR_NO_BINARY_FOR_GPU) \
  X(ecc_uncorrectable, 214, CUDA_ERROR_ECC_UNCORRECTABLE) \
  X(peer_access_unsupported, 217, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED) \
  X(nvlink_uncorrectable, 220, CUDA_ERROR_NVLINK_UNCORRECTABLE) \
  X(jit_not_found, 221, CUDA_ERROR_JIT_COMPILER_NOT_FOUND) \
  X(ptx_too_new, 222, CUDA_ERROR_UNSUPPORTED_PTX_VERSION) \
  X(jit_disabled, 223, CUDA_ERROR_JIT_COMPILATION_DISABLED) \
  X(system_call_failed, 304, CUDA_ERROR_OPERATING_SYSTEM) \
  X(not_found, 500, CUDA_ERROR_NOT_FOUND) \
  X(peer_access_already_enabled, 704, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) \
  X(too_many_peers, 711, CUDA_ERROR_TOO_MANY_PEERS) \
  X(system_not_ready, 802, CUDA_ERROR_SYSTEM_NOT_READY) \
  X(driver_mismatch, 803, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH) \
  X(compat_not_supported, 804, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE) \
  X(mps_unreachable, 805, CUDA_ERROR_MPS_CONNECTION_FAILED) \
  X(mps_call_failed, 806, CUDA_ERROR_MPS_RPC_FAILURE) \
  X(mps_not_ready, 807, CUDA_ERROR_MPS_SERVER_NOT_READY) \
  X(mps_out_of_clients, 808, CUDA_ERROR_MPS_MAX_CLIENTS_REACHED) \
  X(mps_out_of_connections, 809, CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED) \
  X(unknown_error, 999, CUDA_ERROR_UNKNOWN) \
  X(multiprocessors, 16, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) \
  X(integrated, 18, CU_DEVICE_ATTRIBUTE_INTEGRATED) \
  X(compute_mode, 20, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) \
  X(prohibited, 2, CU_COMPUTEMODE_PROHIBITED) \
  X(memory_kilohertz, 36, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) \
  X(memory_bus_bits, 37, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) \
  X(capability_major, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) \
  X(capability_minor, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) \
  X(has_gpudirect, 116, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED) \
  X(has_dma_buf, 124, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) \
  X(jit_error_log, 5, CU_JIT_ERROR_LOG_BUFFER) \
  X(jit_error_log_size, 6, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)

// A name without its _v2 also resolves, but to a form with 32-bit sizes.
#define STACKPIN_CUDA_FUNCTIONS(X) \
  X(init, cuInit, (unsigned)) \
  X(version, cuDriverGetVersion, (int*)) \
  X(error_name, cuGetErrorName, (int, const char**)) \
  X(device_count, cuDeviceGetCount, (int*)) \
  X(device, cuDeviceGet, (int*, int)) \
  X(device_name, cuDeviceGetName, (char*, int, int)) \
  X(device_uuid, cuDeviceGetUuid_v2, (cuda::Uuid*, int)) \
  X(device_uuid_before_11_4, cuDeviceGetUuid, (cuda::Uuid*, int)) \
  X(device_pci_address, cuDeviceGetPCIBusId, (char*, int, int)) \
  X(device_memory, cuDeviceTotalMem_v2, (std::size_t*, int)) \
  X(attribute, cuDeviceGetAttribute, (int*, int, int)) \
  X(can_access_peer, cuDeviceCanAccessPeer, (int*, int, int)) \
  X(retain_context, cuDevicePrimaryCtxRetain, (cuda::Handle*, int)) \
  X(set_context, cuCtxSetCurrent, (cuda::Handle)) \
  X(synchronize, cuCtxSynchronize, ()) \
  X(enable_peer, cuCtxEnablePeerAccess, (cuda::Handle, unsigned)) \
  X(load_module, cuModuleLoadDataEx, (cuda::Handle*, const void*, unsigned, int*, void**)) \
  X(find_kernel, cuModuleGetFunction, (cuda::Handle*, cuda::Handle, const char*)) \
  X(launch, cuLaunchKernel, (cuda::Handle, unsigned, unsigned, unsigned, unsigned, unsigned, \
                             unsigned, unsigned, cuda::Handle, void**, void**)) \
  X(memory_info, cuMemGetInfo_v2, (std::size_t*, std::size_t*)) \
  X(allocate, cuMemAlloc_v2, (cuda::Address*, std::size_t)) \
  X(release, cuMemFree_v2, (cuda::Address)) \
  X(allocate_pinned, cuMemAllocHost_v2, (void**, std::size_t)) \
  X(release_pinned, cuMemFreeHost, (void*)) \
  X(set_bytes, cuMemsetD8_v2, (cuda::Address, unsigned char, std::size_t)) \
  X(upload, cuMemcpyHtoD_v2, (cuda::Address, const void*, std::size_t)) \
  X(download, cuMemcpyDtoH_v2, (void*, cuda::Address, std::size_t)) \
  X(copy, cuMemcpyDtoD_v2, (cuda::Address, cuda::Address, std::size_t)) \
  X(copy_to_peer, cuMemcpyPeer, (cuda::Address, cuda::Handle, cuda::Address, cuda::Handle, \
                                 std::size_t)) \
  X(create_event, cuEventCreate, (cuda::Handle*, unsigned)) \
  X(record_event, cuEventRecord, (cuda::Handle, cuda::Handle)) \
  X(await_event, cuEventSynchronize, (cuda::Handle)) \
  X(milliseconds_between, cuEventElapsedTime, (float*, cuda::Handle, cuda::Handle))
// clang-format on

#define X(name, value, official) inline constexpr int name = value;
STACKPIN_CUDA_CONSTANTS(X)
#undef X

/// Only a child process may make one: a driver can hang, and does not survive a fork.
struct Api {
  Library library{"libcuda.so.1"};
#define X(name, symbol, parameters) Function<int parameters, not_found> name{library, #symbol};
  STACKPIN_CUDA_FUNCTIONS(X)
#undef X

  /// "error 209 (CUDA_ERROR_NO_BINARY_FOR_GPU)".
  [[nodiscard]] std::string describe(int status) const;

  /// In the usual groups of digits, with no "GPU-" before them. A MIG instance has its own.
  [[nodiscard]] std::string uuid_of(int ordinal) const;

  /// 0 when the driver will not say.
  [[nodiscard]] int attribute_of(int ordinal, int which) const;
};

}  // namespace stackpin::probe::cuda
