#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "hardware/target.hpp"
#include "model/check.hpp"
#include "model/finding.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/timings.hpp"

namespace stackpin {

/// A machine, as the probe found it. Text that the probe did not give is empty.
struct Host {
  /// A GPU or a MIG instance that NVIDIA's driver lists.
  struct NvidiaDevice {
    /// "gpu:0".
    std::string device;
    std::string name;
    std::string capability;
    std::optional<std::uint64_t> memory_bytes;
    std::string uuid;
    std::string pci_address;
    std::optional<bool> mig;
  };

  struct PciDevice {
    /// An AMD GPU's processor, or a TPU's version.
    std::string kind;
    std::string pci_address;
  };

  struct RdmaPort {
    std::string name;
    /// "efa", "infiniband" or "roce".
    std::string kind;
    std::string state;
    std::string rate;
  };

  struct Network {
    std::vector<RdmaPort> ports;
    /// libfabric's, where there is that library.
    std::optional<Strings> providers;
  };

  std::string name;
  /// "x86_64".
  std::string machine;
  std::string kernel;
  std::string glibc;
  std::optional<bool> in_container;
  std::optional<std::uint64_t> shared_memory_bytes;
  std::optional<std::string> driver;
  /// The newest that the driver runs.
  std::string cuda;
  /// Its path.
  std::string libcuda;
  /// Counted with or without a driver.
  std::size_t nvidia_gpus_on_bus = 0;
  std::vector<NvidiaDevice> nvidia_devices;
  std::vector<PciDevice> amd_devices;
  std::vector<PciDevice> tpus;
  std::optional<Network> network;

  /// One for each device that has a capability. A model that we do not know is named after that.
  std::vector<Gpu> gpus;
  std::vector<Gpu> amd_gpus;

  /// Only to pass on, since it may have members that this release does not know.
  std::shared_ptr<const nlohmann::ordered_json> as_written;

  /// Its NVIDIA GPUs and driver, if it has any.
  [[nodiscard]] std::optional<Target> target() const;

  /// "8 x H100 (sm_90) with driver 570.86.15".
  [[nodiscard]] std::string describe() const;
};

/// How a run of the probe went.
struct ProbeVerdict {
  bool ok = false;
  /// Why it could not go on, if it could not.
  std::string error;
  std::vector<Check> checks;
  std::vector<Finding> findings;
};

/// What `stackpin-probe --json` or `stackpin doctor --json` prints.
struct HostReport {
  Host host;
  ProbeVerdict verdict;
  Timings timings;
  /// Set if `ok` or the network cannot be read. Such a report still gives a target, but it cannot
  /// be compared with others.
  std::optional<Error> defect;
};

}  // namespace stackpin
