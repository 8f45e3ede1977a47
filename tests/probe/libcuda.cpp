// A stand-in for NVIDIA's driver, which runs the probe's kernels on the CPU from their launch
// arguments. Put build/standin on LD_LIBRARY_PATH. By default it has one healthy GPU.
//
//   STANDIN_GPUS=8  STANDIN_MODEL="Tesla T4"  STANDIN_CAPABILITY=7.5  STANDIN_DRIVER=535.104.05
//   STANDIN_CUDA=13000  STANDIN_MULTIPROCESSORS=3  STANDIN_FAULTS="flip@3 cuInit=802"
//
// A fault is NAME[=VALUE][@GPU], with the GPU in CUDA's order. NVML's order is the reverse.
//
//   FUNCTION=STATUS   a CUDA or NVML function gives this status; -1 hangs, and -2 crashes
//   flip              one bit of a large buffer flips after it is filled
//   wrong-KERNEL[=N]  the kernel's result is wrong, from its Nth launch on
//   blind             the kernel that verifies memory finds nothing
//   hang              the FP64 product never ends
//   bad-upload, bad-copy, bad-peer             a copy of that kind changes a bit
//   slow-link=FACTOR, slow-memory=FACTOR       copies take that much longer
//   slow-kernels=FACTOR                        so do kernels
//   busy              another process has most of the memory
//   lost[=STATUS]     NVML cannot reach the GPU
//   unseen            CUDA leaves the GPU out
//   nvml=STATUS       every NVML query of the GPU gives this status
//   mig, instances=N  it has N MIG instances. CUDA lists the first alone, unless told otherwise
//   all-instances     CUDA lists every instance, as later drivers may
//   first-link=N      the NVLinks before the Nth do not exist
//   sleeping=N        the first N NVLinks are asleep
//   link-state=STATE  the first NVLink has this state in its field
//   bad-pair=GPU, slow-pair=GPU                only the copy to that GPU is wrong, or slow
//   field-ID=N, field-ID-grows=N               a counter's value, and its growth between readings
//   rewrite=FILE, rewrite-with=TEXT            the file changes when a temperature is read
//   address=TEXT, memory=BYTES, vbios=TEXT, inforom=TEXT, gsp=TEXT, board=N, celsius=N
//   generation=N, best-generation=N, best-lanes=N, remapped=N
//   sram-errors=N, sram-worn, repair-pending, unrepairable, no-dma-buf, no-gpudirect
//   prohibited, recovery=ACTION, fabric-health=MASK, fabric-summary=N, no-fields
//   integrated, no-peers, mig-pending, ecc-off, remap-pending, remap-failed, retire-pending
//   ecc=N, corrected=N, throttle=MASK, lanes=N, nvlinks=N, fabric=STATE, fabric-status=STATUS
//
// Its GPUs are tiny, so that the probe chooses small sizes. Its clock counts bytes, not time.

#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <sstream>

#include "kernels.hpp"
#include "machine.hpp"
#include "threads.hpp"

namespace cuda = stackpin::probe::cuda;
using cuda::Address;
using cuda::Handle;
using standin::fault;

// So that a definition below cannot differ from what the probe calls.
#define X(name, symbol, parameters) extern "C" int symbol parameters;
STACKPIN_CUDA_FUNCTIONS(X)
#undef X

namespace {

constexpr int invalid_value = 1;
constexpr int not_initialized = 3;
constexpr int invalid_context = 201;
constexpr int invalid_ptx = 218;
constexpr std::size_t page = 4096;

struct Allocation {
  int gpu;
  std::size_t bytes;
};

struct Loaded {
  int gpu;
  std::string text;
  const standin::Kernel* kernel = nullptr;
};

struct Event {
  int gpu;
  double milliseconds = 0;
};

bool initialized = false;
std::vector<int> visible;
int current = -1;
double clock_milliseconds = 0;
std::map<Address, Allocation> allocations;
std::map<std::string, long> launches;
std::list<Loaded> loaded;
std::list<Event> events;

int injected(const char* function, int gpu) {
  const long status = fault(function, gpu).value_or(0);
  if (status == -1) {
    standin::hang();
  }
  if (status == -2) {
    std::raise(SIGSEGV);
  }
  return static_cast<int>(status);
}

int device_status(const char* function, int device) {
  if (!initialized) {
    return not_initialized;
  }
  return device < 0 || static_cast<std::size_t>(device) >= visible.size()
             ? cuda::invalid_device
             : injected(function, visible[static_cast<std::size_t>(device)]);
}

int gpu_of(int device) {
  return visible.at(static_cast<std::size_t>(device));
}

int gpu_of(Handle context) {
  return static_cast<int>(reinterpret_cast<Address>(context)) - 1;
}

#define ON_DEVICE(device)                                   \
  if (const int status = device_status(__func__, device)) { \
    return status;                                          \
  }

#define IN_CONTEXT()                                                                    \
  if (const int status = current < 0 ? invalid_context : injected(__func__, current)) { \
    return status;                                                                      \
  }

char* memory_at(Address address) {
  return reinterpret_cast<char*>(address);
}

bool owns(int gpu, Address address, std::size_t bytes) {
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) {
    return false;
  }
  --found;
  return found->second.gpu == gpu && address + bytes <= found->first + found->second.bytes;
}

std::size_t whole_pages(std::size_t bytes) {
  return (bytes + page - 1) / page * page;
}

std::size_t free_bytes() {
  std::size_t used = 0;
  for (const auto& [address, allocation] : allocations) {
    used += allocation.gpu == current ? allocation.bytes : 0;
  }
  return standin::memory_bytes() - used;
}

void flip_bit(char* byte) {
  *byte = static_cast<char>(static_cast<unsigned char>(*byte) ^ 0x10U);
}

void transfer(void* to, const void* from, std::size_t bytes, double gigabytes_per_second,
              const char* slowness, const char* corruption) {
  std::memcpy(to, from, bytes);
  if (fault(corruption, current) && bytes >= 1U << 20U) {
    flip_bit(static_cast<char*>(to) + (bytes / 4));
  }
  clock_milliseconds += static_cast<double>(bytes) / gigabytes_per_second / 1e6 *
                        static_cast<double>(fault(slowness, current).value_or(1));
}

/// The sizes of an entry's parameters, as the PTX declares them.
std::vector<std::size_t> parameter_sizes(const std::string& entry) {
  std::vector<std::size_t> sizes;
  std::istringstream words(entry.substr(0, entry.find(')')));
  for (std::string word; words >> word;) {
    if (word == ".param" && words >> word) {
      sizes.push_back(std::stoul(word.substr(2)) / 8);
    }
  }
  return sizes;
}

void spoil_result(const std::string& kernel, void** arguments) {
  const auto argument = [&](int i) { return *static_cast<Address*>(arguments[i]); };
  if (kernel == "fill" && fault("flip", current) && argument(1) >= 1U << 17U) {
    flip_bit(memory_at(argument(0)) + 8000);
  }
  const auto from = fault("wrong-" + kernel, current);
  if (!from || ++launches[kernel] < *from) {
    return;
  }
  const unsigned cell =
      kernel.starts_with("gemm") ? (5 * *static_cast<unsigned*>(arguments[3])) + 7 : 0;
  if (kernel == "gemm_fp64") {
    reinterpret_cast<double*>(argument(2))[cell] += 1;
  } else if (kernel.starts_with("gemm")) {
    reinterpret_cast<float*>(argument(2))[cell] += 1;
  } else {
    flip_bit(memory_at(argument(0)));
  }
}

std::vector<int> visible_gpus() {
  const char* setting = std::getenv("CUDA_VISIBLE_DEVICES");
  std::istringstream names(setting == nullptr ? "" : setting);
  std::vector<int> gpus;
  for (int gpu = 0; setting == nullptr && gpu < standin::gpu_count(); ++gpu) {
    if (!fault("unseen", gpu)) {
      gpus.push_back(gpu);
    }
  }
  for (std::string name; std::getline(names, name, ',');) {
    for (int gpu = 0; gpu < standin::gpu_count(); ++gpu) {
      const std::string uuid =
          fault("mig", gpu) ? standin::instance_uuid(gpu, 0) : standin::uuid(gpu);
      if ((name == std::to_string(gpu) || name == uuid) && !fault("unseen", gpu)) {
        gpus.push_back(gpu);
      }
    }
  }
  for (const int gpu : gpus) {
    if (fault("mig", gpu)) {
      const long count = fault("all-instances", gpu) ? fault("instances", gpu).value_or(1) : 1;
      std::vector<int> instances(static_cast<std::size_t>(count), gpu);
      return instances;
    }
  }
  return gpus;
}

}  // namespace

int cuInit(unsigned) {
  visible = visible_gpus();
  for (const int gpu : visible) {
    if (const int status = injected(__func__, gpu)) {
      return status;
    }
  }
  initialized = !visible.empty();
  return initialized ? 0 : cuda::no_device;
}

int cuDriverGetVersion(int* version) {
  *version = standin::cuda_version();
  return 0;
}

int cuGetErrorName(int status, const char** name) {
#define X(ours, value, official)                                               \
  if (status == (value) && std::string(#official).starts_with("CUDA_ERROR")) { \
    *name = #official;                                                         \
    return 0;                                                                  \
  }
  STACKPIN_CUDA_CONSTANTS(X)
#undef X
  return invalid_value;
}

int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(visible.size());
  return initialized ? 0 : not_initialized;
}

int cuDeviceGet(int* device, int ordinal) {
  ON_DEVICE(ordinal)
  *device = ordinal;
  return 0;
}

int cuDeviceGetName(char* name, int room, int device) {
  ON_DEVICE(device)
  std::snprintf(name, static_cast<std::size_t>(room), "%s%s", standin::model().c_str(),
                fault("mig", gpu_of(device)) ? " MIG 1g.10gb" : "");
  return 0;
}

int cuDeviceGetUuid(cuda::Uuid* uuid, int device) {
  ON_DEVICE(device)
  *uuid = standin::uuid_bytes(gpu_of(device));
  return 0;
}

int cuDeviceGetUuid_v2(cuda::Uuid* uuid, int device) {
  ON_DEVICE(device)
  *uuid = standin::uuid_bytes(gpu_of(device));
  uuid->bytes[0] = fault("mig", gpu_of(device)) ? 0x11 : uuid->bytes[0];
  return 0;
}

int cuDeviceGetPCIBusId(char* address, int room, int device) {
  ON_DEVICE(device)
  std::snprintf(address, static_cast<std::size_t>(room), "%s",
                standin::pci_address(gpu_of(device)).c_str());
  return 0;
}

int cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  ON_DEVICE(device)
  *bytes = standin::reported_memory_bytes(gpu_of(device));
  return 0;
}

int cuDeviceGetAttribute(int* value, int which, int device) {
  ON_DEVICE(device)
  const std::map<int, int> attributes = {
      {cuda::multiprocessors, standin::multiprocessors()},
      {cuda::integrated, fault("integrated", gpu_of(device)) ? 1 : 0},
      {cuda::compute_mode, fault("prohibited", gpu_of(device)) ? cuda::prohibited : 0},
      {cuda::memory_kilohertz, 1'000'000},
      {cuda::memory_bus_bits, 4000},
      {cuda::has_gpudirect, fault("no-gpudirect", gpu_of(device)) ? 0 : 1},
      {cuda::has_dma_buf, fault("no-dma-buf", gpu_of(device)) ? 0 : 1},
      {cuda::capability_major, standin::capability_major()},
      {cuda::capability_minor, standin::capability_minor()}};
  *value = attributes.at(which);
  return 0;
}

int cuDeviceCanAccessPeer(int* can, int device, int peer) {
  ON_DEVICE(device)
  ON_DEVICE(peer)
  *can = device != peer && !fault("no-peers", gpu_of(device)) ? 1 : 0;
  return 0;
}

int cuDevicePrimaryCtxRetain(Handle* context, int device) {
  ON_DEVICE(device)
  *context = memory_at(static_cast<Address>(gpu_of(device)) + 1);
  return fault("prohibited", gpu_of(device)) ? cuda::unknown_error : 0;
}

int cuCtxSetCurrent(Handle context) {
  current = gpu_of(context);
  return 0;
}

int cuCtxSynchronize() {
  IN_CONTEXT()
  return 0;
}

int cuCtxEnablePeerAccess(Handle peer, unsigned flags) {
  IN_CONTEXT()
  return flags == 0 && gpu_of(peer) != current ? 0 : invalid_value;
}

int cuModuleLoadDataEx(Handle* module, const void* image, unsigned, int*, void**) {
  IN_CONTEXT()
  const std::string text = static_cast<const char*>(image);
  const std::size_t target = text.find("\n.target sm_");
  if (target == std::string::npos) {
    return invalid_ptx;
  }
  if (std::stoi(text.substr(target + 12)) >
      (standin::capability_major() * 10) + standin::capability_minor()) {
    return invalid_ptx;
  }
  *module = &loaded.emplace_back(Loaded{current, text});
  return 0;
}

int cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  IN_CONTEXT()
  const Loaded& source = *static_cast<Loaded*>(module);
  const std::size_t start = source.text.find(std::string(".entry ") + name + "(");
  const auto kernel = std::ranges::find(standin::kernels(), name, &standin::Kernel::name);
  if (start == std::string::npos || kernel == standin::kernels().end()) {
    return cuda::not_found;
  }
  const std::string entry = source.text.substr(start, source.text.find("\n}", start) - start);
  *function = &loaded.emplace_back(Loaded{source.gpu, entry, &*kernel});
  return parameter_sizes(entry) == kernel->parameter_sizes ? 0 : invalid_ptx;
}

int cuLaunchKernel(Handle function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads, unsigned threads_y, unsigned threads_z, unsigned, Handle,
                   void** arguments, void**) {
  IN_CONTEXT()
  const Loaded& entry = *static_cast<Loaded*>(function);
  const std::string& name = entry.kernel->name;
  if (entry.gpu != current || blocks == 0 || threads == 0 || threads > 1024 ||
      blocks_y * blocks_z * threads_y * threads_z != 1) {
    return invalid_value;
  }
  if (name == "gemm_fp64" && fault("hang", current)) {
    standin::hang();
  }
  if (name != "verify" || !fault("blind", current)) {
    standin::run_grid(blocks, threads, entry.text.find("bar.sync") != std::string::npos,
                      [&] { entry.kernel->run(arguments); });
  }
  spoil_result(name, arguments);
  clock_milliseconds += 50 * static_cast<double>(fault("slow-kernels", current).value_or(1));
  return 0;
}

int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  IN_CONTEXT()
  *free = free_bytes();
  *total = standin::memory_bytes() + (fault("busy", current) ? 8ULL << 30U : 0);
  return 0;
}

int cuMemAlloc_v2(Address* address, std::size_t bytes) {
  IN_CONTEXT()
  if (bytes == 0 || bytes > free_bytes()) {
    return bytes == 0 ? invalid_value : cuda::out_of_memory;
  }
  // It ends at a page that cannot be touched, so a kernel that overruns it crashes.
  const std::size_t usable = whole_pages(bytes);
  auto* start = static_cast<char*>(
      mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + usable, page, PROT_NONE);
  *address = reinterpret_cast<Address>(start + usable - bytes);
  allocations[*address] = {current, bytes};
  return 0;
}

int cuMemFree_v2(Address address) {
  IN_CONTEXT()
  const auto allocation = allocations.extract(address);
  if (!allocation) {
    return invalid_value;
  }
  munmap(memory_at(address / page * page), whole_pages(allocation.mapped().bytes) + page);
  return 0;
}

int cuMemAllocHost_v2(void** memory, std::size_t bytes) {
  IN_CONTEXT()
  *memory = std::malloc(bytes);
  return 0;
}

int cuMemFreeHost(void* memory) {
  std::free(memory);
  return 0;
}

int cuMemsetD8_v2(Address address, unsigned char value, std::size_t bytes) {
  IN_CONTEXT()
  if (!owns(current, address, bytes)) {
    return invalid_value;
  }
  std::memset(memory_at(address), value, bytes);
  return 0;
}

int cuMemcpyHtoD_v2(Address to, const void* from, std::size_t bytes) {
  IN_CONTEXT()
  if (!owns(current, to, bytes)) {
    return invalid_value;
  }
  transfer(memory_at(to), from, bytes, 50, "slow-link", "bad-upload");
  return 0;
}

int cuMemcpyDtoH_v2(void* to, Address from, std::size_t bytes) {
  IN_CONTEXT()
  if (!owns(current, from, bytes)) {
    return invalid_value;
  }
  transfer(to, memory_at(from), bytes, 40, "slow-link", "bad-download");
  return 0;
}

int cuMemcpyDtoD_v2(Address to, Address from, std::size_t bytes) {
  IN_CONTEXT()
  if (!owns(current, to, bytes) || !owns(current, from, bytes)) {
    return invalid_value;
  }
  transfer(memory_at(to), memory_at(from), bytes, 400, "slow-memory", "bad-copy");
  return 0;
}

int cuMemcpyPeer(Address to, Handle to_context, Address from, Handle from_context,
                 std::size_t bytes) {
  IN_CONTEXT()
  if (!owns(gpu_of(to_context), to, bytes) || !owns(gpu_of(from_context), from, bytes)) {
    return invalid_value;
  }
  const int destination = gpu_of(to_context);
  transfer(memory_at(to), memory_at(from), bytes,
           fault("slow-pair", current) == destination ? 50 : 200, "slow-peer", "bad-peer");
  if (fault("bad-pair", current) == destination) {
    flip_bit(memory_at(to));
  }
  return 0;
}

int cuEventCreate(Handle* event, unsigned) {
  IN_CONTEXT()
  *event = &events.emplace_back(Event{current});
  return 0;
}

int cuEventRecord(Handle event, Handle) {
  IN_CONTEXT()
  static_cast<Event*>(event)->milliseconds = clock_milliseconds;
  return static_cast<Event*>(event)->gpu == current ? 0 : invalid_value;
}

int cuEventSynchronize(Handle) {
  IN_CONTEXT()
  return 0;
}

int cuEventElapsedTime(float* milliseconds, Handle start, Handle stop) {
  IN_CONTEXT()
  *milliseconds = static_cast<float>(static_cast<Event*>(stop)->milliseconds -
                                     static_cast<Event*>(start)->milliseconds);
  return 0;
}
