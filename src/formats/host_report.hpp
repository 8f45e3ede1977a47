#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hardware/target.hpp"
#include "model/check.hpp"
#include "model/finding.hpp"
#include "util/file.hpp"
#include "util/timings.hpp"

namespace stackpin {

/// A machine, as the probe found it.
struct Host {
  std::string name;
  /// "x86_64".
  std::string machine;
  /// One for each device. A model that we do not know is named after its capability.
  std::vector<Gpu> gpus;
  std::vector<Gpu> amd_gpus;
  std::size_t tpus = 0;
  /// Counted with or without a driver.
  std::size_t nvidia_gpus_on_bus = 0;
  std::optional<std::string> driver;
  /// All that the probe said of it, as a JSON object.
  std::string json;

  /// Its NVIDIA GPUs and driver, if it has any.
  [[nodiscard]] std::optional<Target> target() const;

  /// "8 x H100 (sm_90) with driver 570.86.15".
  [[nodiscard]] std::string describe() const;
};

/// What `stackpin-probe --json` or `stackpin doctor --json` prints.
struct HostReport {
  Host host;
  Timings timings;
  std::vector<Check> checks;
  std::vector<Finding> findings;
};

/// `source` names the text in errors.
HostReport parse_host_report(std::string_view text, const std::string& source);

/// The NVIDIA GPUs and the driver in a saved report. Throws an Error if it has no such GPU.
Target target_of_host_report(const fs::path& file);

}  // namespace stackpin
