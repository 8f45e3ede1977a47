#pragma once

#include <string>
#include <vector>

#include "cluster/collective_log.hpp"
#include "model/host.hpp"

namespace stackpin::cluster {

/// One node's host report, as far as it is compared with the others.
struct NodeReport {
  std::string name;
  std::string source;
  HostReport report;
  /// What tells the same report given twice from two hosts of one name.
  std::string identity;
  /// What every node should have alike, such as "driver", by what messages call it.
  std::map<std::string, std::string> properties;
  /// Active ones. NCCL takes RoCE for InfiniBand.
  std::size_t efa_devices = 0;
  std::size_t infiniband_devices = 0;

  /// Throws an Error if `text` is no host report.
  static NodeReport parse(std::string_view text, const std::string& source);
};

/// A check for each node, and one that compares them.
Verdict judge_fleet(std::vector<NodeReport> nodes, const Expectation& expected);

}  // namespace stackpin::cluster
