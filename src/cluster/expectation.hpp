#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stackpin::cluster {

/// What the user says of the nodes, and asks of a run. What was not said has no value.
struct Expectation {
  std::string instance;
  std::optional<std::size_t> nodes;
  /// On each node.
  std::optional<std::size_t> gpus;
  std::optional<std::size_t> efa_devices;
  /// "efa", "infiniband", "nvlink", "any", or "auto", which refuses only NCCL on sockets.
  std::optional<std::string> transport;
  /// Bus bandwidth in GB/s. 0 is no floor.
  std::optional<double> min_bandwidth;

  /// Fills in the counts from the instance type, and checks the names.
  void complete();

  /// The transport that was named, or else EFA where the nodes have it.
  [[nodiscard]] std::optional<std::string> transport_for(std::size_t node_count) const;

  /// The floor that was named, or else one from a figure published for just such a run.
  [[nodiscard]] std::optional<double> floor_for(std::size_t node_count,
                                                std::uint64_t largest_bytes) const;
};

}  // namespace stackpin::cluster
