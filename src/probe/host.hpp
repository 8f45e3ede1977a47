#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "probe/network.hpp"
#include "probe/options.hpp"

namespace stackpin::probe {

inline constexpr std::array firmware_names = {"VBIOS", "InfoROM", "GSP firmware"};

struct NvidiaGpu {
  /// CUDA's ordinal or, where CUDA lists none, NVML's index. Those that MIG hides come last.
  int index = 0;
  std::string name;
  /// "GPU-..." or "MIG-...".
  std::string uuid;
  /// "0000:3b:00.0".
  std::string pci_address;
  int major = 0;
  int minor = 0;
  std::uint64_t memory_bytes = 0;
  /// Whether it, or the GPU that it is a part of, is in MIG mode.
  bool mig = false;
  /// From NVML: the UUIDs of its MIG instances.
  Strings instances;
  /// For one that CUDA lists only when it is named in CUDA_VISIBLE_DEVICES, that name.
  std::string reached_as;
  /// From CUDA: whether a network card can reach its memory at all, and whether through DMA-BUF.
  bool has_gpudirect = false;
  bool has_dma_buf = false;
  /// From NVML: the PCI subsystem, which tells one maker's board from another's.
  std::string board;
  /// From NVML, in the order of `firmware_names`. One that it does not give is empty.
  Strings firmware;

  [[nodiscard]] std::string device() const { return cat("gpu:", index); }
};

/// What libcuda says.
struct CudaView {
  /// Why it could not be opened.
  std::string load_error;
  /// How asking it ended, if in a crash or a hang.
  std::string mishap;
  std::string path;
  /// 12040 for CUDA 12.4.
  int version = 0;
  int status = -1;
  std::string status_text;
  std::vector<NvidiaGpu> gpus;

  [[nodiscard]] bool works() const { return status == 0 && mishap.empty() && !gpus.empty(); }
};

/// What NVML says. It ignores CUDA_VISIBLE_DEVICES, and has an order of its own.
struct NvmlView {
  std::string mishap;
  int status = -1;
  std::string driver;
  std::vector<NvidiaGpu> gpus;
  /// A line for each GPU that it counts and cannot reach.
  Strings lost;
  /// How many it counts and may not open.
  std::size_t withheld = 0;
};

/// An AMD GPU, or a TPU chip.
struct OtherAccelerator {
  /// "gfx942" or "v5e".
  std::string kind;
  std::string pci_address;
};

/// An NVIDIA GPU on the PCI bus, whether or not a driver has it.
struct BusGpu {
  std::string pci_address;
  /// "0x2330", which stands for its model.
  std::string device_id;
  /// Whether vfio holds it for a virtual machine.
  bool passed_through = false;
};

/// What the kernel says.
struct Machine {
  std::string name;
  std::string architecture;
  std::string kernel;
  std::string glibc;
  bool in_container = false;
  /// Whether no container or scheduler can be keeping devices from us.
  bool has_every_device = false;
  std::optional<std::uint64_t> shared_memory_bytes;
  /// The version of NVIDIA's kernel module, if it is loaded.
  std::string module;
  bool has_nouveau = false;
  std::vector<BusGpu> nvidia_gpus_on_bus;
  bool has_nvswitch = false;
  std::vector<OtherAccelerator> amd_gpus;
  std::vector<OtherAccelerator> tpus;
};

struct Host {
  Machine machine;
  CudaView cuda;
  NvmlView nvml;
  Network network;

  /// Those that CUDA may use or, failing that, those that are there.
  [[nodiscard]] const std::vector<NvidiaGpu>& gpus() const {
    return cuda.works() ? cuda.gpus : nvml.gpus;
  }

  /// The kernel's side of the driver. Empty when there is none.
  [[nodiscard]] const std::string& driver() const {
    return nvml.driver.empty() ? machine.module : nvml.driver;
  }

  /// Whether either library has a GPU at an address that starts so.
  [[nodiscard]] bool lists(std::string_view pci_address) const;

  /// Whether the machine has one GPU, as a small virtual machine has. A job that was given one of
  /// several does not count.
  [[nodiscard]] bool has_lone_gpu() const;

  [[nodiscard]] bool has_other_accelerators() const {
    return !machine.amd_gpus.empty() || !machine.tpus.empty();
  }
};

/// True of "550.54.14", and not of "1" or "N/A".
bool is_driver_version(std::string_view text);

Machine read_machine(const std::string& root);

/// Asks CUDA, NVML and libfabric, each in a child process.
Host survey_host(const Options& options);

}  // namespace stackpin::probe
