// Compiles only if the probe's declarations agree with NVIDIA's headers. test_probe_nvidia.py
// compiles it against those of CUDA 12 and 13; it is no part of the build, which has no toolkit.
// The headers of NVML and cuBLAS are always those of CUDA 13.

#include <cuda.h>
#include <nvml.h>
#if CUDA_VERSION >= 13000
#define CUBLASAPI
#include <cublas_api.h>
#endif

#include <cstddef>
#include <string_view>
#include <type_traits>

#include "probe/cublas.hpp"
#include "probe/cuda.hpp"
#include "probe/nvml.hpp"

namespace cuda = stackpin::probe::cuda;
namespace nvml = stackpin::probe::nvml;

namespace {

/// What the probe writes for each of NVIDIA's types: the same, but for enums, handles and structs.
template <typename Theirs>
struct Ours {
  static_assert(!std::is_enum<Theirs>::value || sizeof(Theirs) == sizeof(int));
  using Type = std::conditional_t<std::is_enum<Theirs>::value, int, Theirs>;
};

template <>
struct Ours<void*> {
  using Type = void*;
};

template <>
struct Ours<const void*> {
  using Type = const void*;
};

template <typename Theirs>
struct Ours<Theirs*> {
  using Type = typename Ours<Theirs>::Type*;
};

template <typename Result, typename... Parameters>
struct Ours<Result(Parameters...)> {
  using Type = typename Ours<Result>::Type(typename Ours<Parameters>::Type...);
};

#define STANDS_FOR(ours, theirs)                                                            \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs), #ours); \
  template <>                                                                               \
  struct Ours<theirs> {                                                                     \
    using Type = ours;                                                                      \
  };

STANDS_FOR(cuda::Handle, CUcontext)
STANDS_FOR(cuda::Handle, CUmodule)
STANDS_FOR(cuda::Handle, CUfunction)
STANDS_FOR(cuda::Handle, CUstream)
STANDS_FOR(cuda::Handle, CUevent)
STANDS_FOR(cuda::Uuid, CUuuid)
STANDS_FOR(nvml::Device, nvmlDevice_t)
STANDS_FOR(nvml::PciInfo, nvmlPciInfo_t)
STANDS_FOR(nvml::Memory, nvmlMemory_t)
STANDS_FOR(nvml::Field, nvmlFieldValue_t)
STANDS_FOR(nvml::Fabric, nvmlGpuFabricInfo_t)
STANDS_FOR(nvml::FabricV3, nvmlGpuFabricInfoV_t)
STANDS_FOR(nvml::SramErrors, nvmlEccSramErrorStatus_t)
STANDS_FOR(nvml::Repairs, nvmlRepairStatus_t)
STANDS_FOR(nvml::Unrepairable, nvmlUnrepairableMemoryStatus_v1_t)
#ifdef CUBLASAPI
STANDS_FOR(cuda::Handle, cublasHandle_t)
#endif

static_assert(nvml::FabricV3().version == nvmlGpuFabricInfo_v3);
static_assert(nvml::fabric_v2 == nvmlGpuFabricInfo_v2);
static_assert(nvml::SramErrors().version == nvmlEccSramErrorStatus_v1);
static_assert(nvml::Repairs().version == nvmlRepairStatus_v1);

#define SAME_FIELD(ours, our_field, theirs, their_field)                      \
  static_assert(offsetof(ours, our_field) == offsetof(theirs, their_field) && \
                sizeof(ours::our_field) == sizeof(theirs::their_field));

SAME_FIELD(nvml::PciInfo, address, nvmlPciInfo_t, busId)
SAME_FIELD(nvml::Memory, total, nvmlMemory_t, total)
SAME_FIELD(nvml::Field, id, nvmlFieldValue_t, fieldId)
SAME_FIELD(nvml::Field, scope, nvmlFieldValue_t, scopeId)
SAME_FIELD(nvml::Field, status, nvmlFieldValue_t, nvmlReturn)
SAME_FIELD(nvml::Field, value, nvmlFieldValue_t, value)
SAME_FIELD(nvml::FabricV3, health, nvmlGpuFabricInfo_v2_t, healthMask)
SAME_FIELD(nvml::Fabric, status, nvmlGpuFabricInfo_t, status)
SAME_FIELD(nvml::Fabric, state, nvmlGpuFabricInfo_t, state)
SAME_FIELD(nvml::FabricV3, version, nvmlGpuFabricInfo_v2_t, version)
SAME_FIELD(nvml::FabricV3, status, nvmlGpuFabricInfo_v2_t, status)
SAME_FIELD(nvml::FabricV3, state, nvmlGpuFabricInfo_v2_t, state)
SAME_FIELD(nvml::FabricV3, summary, nvmlGpuFabricInfo_v3_t, healthSummary)
SAME_FIELD(nvml::Field, type, nvmlFieldValue_t, valueType)
SAME_FIELD(nvml::PciInfo, subsystem_id, nvmlPciInfo_t, pciSubSystemId)
SAME_FIELD(nvml::SramErrors, parity_errors, nvmlEccSramErrorStatus_t, volatileUncParity)
SAME_FIELD(nvml::SramErrors, double_bit_errors, nvmlEccSramErrorStatus_t, volatileUncSecDed)
SAME_FIELD(nvml::SramErrors, threshold_exceeded, nvmlEccSramErrorStatus_t, bThresholdExceeded)
SAME_FIELD(nvml::Repairs, channel_pending, nvmlRepairStatus_t, bChannelRepairPending)
SAME_FIELD(nvml::Repairs, processor_pending, nvmlRepairStatus_t, bTpcRepairPending)

static_assert(nvml::most_nvlinks >= NVML_NVLINK_MAX_LINKS);

#define X(name, value, official) static_assert((value) == (official), #official);
STACKPIN_CUDA_CONSTANTS(X)
STACKPIN_NVML_CONSTANTS(X)
#ifdef CUBLASAPI
STACKPIN_CUBLAS_CONSTANTS(X)
#endif
#undef X

/// The headers turn a bare name into its newest version, which dlsym would not do. These two are
/// wanted bare, for older drivers; CUDA 12's header declares them so.
constexpr bool is_exact(std::string_view ours, std::string_view expanded) {
  return ours == expanded ||
         (CUDA_VERSION >= 13000 && (ours == "cuEventElapsedTime" || ours == "cuDeviceGetUuid"));
}

#define SPELLING(symbol) #symbol
#define X(name, symbol, parameters)                                                        \
  static_assert(is_exact(#symbol, SPELLING(symbol)), #symbol " lacks its version suffix"); \
  static_assert(std::is_same<Ours<decltype(symbol)>::Type, int parameters>::value,         \
                #symbol " has other parameters");
STACKPIN_CUDA_FUNCTIONS(X)
STACKPIN_NVML_FUNCTIONS(X)
#undef X

#ifdef CUBLASAPI
/// The header gives C++ an inline overload too, so the library's own is picked by its type.
using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                            const void*, const void*, cudaDataType, int, const void*, cudaDataType,
                            int, const void*, void*, cudaDataType, int, cublasComputeType_t,
                            cublasGemmAlgo_t);
template <typename Theirs>
Theirs* exported(Theirs*);
Gemm* exported(Gemm*);

#define X(name, symbol, parameters)                                                             \
  static_assert(std::is_same<Ours<decltype(exported(symbol))>::Type, int(*) parameters>::value, \
                #symbol " has other parameters");
STACKPIN_CUBLAS_FUNCTIONS(X)
#endif

}  // namespace
