#pragma once

#include <array>

// The probe includes this too, so it must need none of our libraries.

namespace stackpin {

/// A kind of copy whose speed the probe measures.
struct CopyKind {
  /// "within a GPU".
  const char* title;
  /// On a host, each GPU has this check with this measurement.
  const char* check;
  const char* measurement;
  /// In a cluster, each node's check has the slowest GPU's figure under this name.
  const char* node_measurement;
  /// A GPU is slow below this share of its siblings' speed, and a node below this share of the
  /// nodes' median.
  double slow_below;
  /// A check has one `siblings_percent`, which is of its first figure.
  bool has_siblings_percent;
};

namespace copies {

inline constexpr CopyKind within_gpu = {
    "within a GPU", "device-copy", "gb_per_second", "device_copy_gb_per_second", 0.8, true};
inline constexpr CopyKind to_gpu = {
    "to a GPU", "host-copy", "to_gpu_gb_per_second", "to_gpu_gb_per_second", 0.6, true};
inline constexpr CopyKind from_gpu = {
    "from a GPU", "host-copy", "from_gpu_gb_per_second", "from_gpu_gb_per_second", 0.6, false};
inline constexpr CopyKind between_gpus = {
    "between GPUs", "peer-copy", "gb_per_second", "peer_copy_gb_per_second", 0.6, false};

}  // namespace copies

inline constexpr std::array<CopyKind, 4> copy_kinds = {copies::within_gpu, copies::to_gpu,
                                                       copies::from_gpu, copies::between_gpus};

}  // namespace stackpin
