#pragma once

#include <optional>
#include <string>

#include "util/version.hpp"

// NVIDIA's drivers, compared by branch: 535 for 535.104.05. What is newer than our table needs a
// driver newer than the table's last.

namespace stackpin {

unsigned driver_branch(const std::string& driver);

/// Any driver of a major version runs the cubins of all its toolkits.
unsigned driver_for_cuda(unsigned major);

/// The newest toolkit that runs on a driver, or on any where none is named.
Version newest_cuda_for(const std::optional<std::string>& driver);

/// PTX is compiled by the driver, which knows only its own ISA version and older. 87 is 8.7.
unsigned driver_for_ptx(unsigned isa);

unsigned driver_for_zstd();

struct DriverRange {
  unsigned first = 0;
  std::optional<unsigned> last;
};

DriverRange drivers_for_gpu(const Version& capability);

}  // namespace stackpin
