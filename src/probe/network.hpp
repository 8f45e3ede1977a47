#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "probe/counters.hpp"
#include "probe/result.hpp"

// The network between nodes, which the host report calls `fabric`.

namespace stackpin::probe {

struct RdmaPort {
  /// The device's, and ":2" after it for a port of a device that has several.
  std::string name;
  /// "efa", "infiniband" or "roce".
  std::string kind;
  /// "active", "down", "init" or "armed".
  std::string state;
  /// "400 Gb/sec (4X NDR)".
  std::string rate;
  /// Whether this process may open its file in /dev/infiniband.
  bool can_open = false;
  /// Its folder in /sys.
  std::string folder;
  /// The card's model and its firmware, where its driver gives them.
  std::string board;
  std::string firmware;
  /// Whether its link has been up and has gone down, and nobody switched it off.
  bool was_lost = false;
  /// Whether a cable joins it to a switch that answers.
  bool is_cabled = false;

  [[nodiscard]] bool is_active() const { return state == "active"; }
  [[nodiscard]] bool is_usable() const { return is_active() && can_open; }
};

struct LibfabricView {
  std::string path;
  /// "2.6".
  std::string version;
  /// Those that would work here. None when there is no libfabric.
  std::optional<Strings> providers;
  /// Why it gave no list.
  std::string mishap;
};

struct Network {
  std::vector<RdmaPort> ports;
  /// None when no limit binds this process.
  std::optional<std::uint64_t> lockable_bytes;
  LibfabricView libfabric;
};

/// Only a child process may: libfabric opens every device, and may hang or crash.
void ask_libfabric(const Channel& channel);

/// `libfabric` is what the child that ran ask_libfabric() gave.
Network read_network(const std::string& root, const ChildResult& libfabric);

/// Runs `load`, and gives `rdma-errors` for each active port.
Results watch_port_errors(const Network& network, const std::function<void()>& load);

/// `rdma` where there are such devices, and `libfabric` where there is that library, or EFA.
Results check_network(const Network& network, bool in_container);

}  // namespace stackpin::probe
