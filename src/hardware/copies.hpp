#pragma once

#include <array>

namespace stackpin {

/// A kind of copy whose speed the probe measures.
struct CopyKind {
  /// "within a GPU".
  const char* title;
  /// On a host, each GPU has this check with this measurement.
  const char* check;
  const char* of_gpu;
  /// In a cluster, each node's check has the slowest GPU's figure under this name.
  const char* of_node;
  /// Of the other nodes' median. The same as where the probe warns of a GPU among its siblings.
  double least_share;
  /// A check has one `siblings_percent`, which is of its first figure.
  bool has_siblings_percent;
};

inline constexpr std::array<CopyKind, 4> copy_kinds = {{
    {"within a GPU", "device-copy", "gb_per_second", "device_copy_gb_per_second", 0.8, true},
    {"to a GPU", "host-copy", "to_gpu_gb_per_second", "to_gpu_gb_per_second", 0.6, true},
    {"from a GPU", "host-copy", "from_gpu_gb_per_second", "from_gpu_gb_per_second", 0.6, false},
    {"between GPUs", "peer-copy", "gb_per_second", "peer_copy_gb_per_second", 0.6, false},
}};

}  // namespace stackpin
