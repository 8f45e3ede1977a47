#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "util/text.hpp"

// What `kubectl get --output=json` prints. Anything else is an Error.

namespace stackpin::cluster {

struct Pod {
  std::string name;
  /// Where it runs, or the one node that it waits for. Empty if it has neither.
  std::string node;
  /// MPI's workers only serve the launcher, whose log has their output.
  bool gives_result = false;
  bool has_started = false;
  bool is_done = false;
  bool has_failed = false;
  bool is_unschedulable = false;
  /// Why it waits, or why it failed.
  std::string trouble;

  [[nodiscard]] std::string title() const { return node.empty() ? name : name + " on " + node; }
};

/// The Job, MPIJob or DaemonSet that makes the pods.
struct Controller {
  bool has_failed = false;
  /// For a DaemonSet: whether it has counted its nodes yet, and that count.
  bool is_observed = false;
  std::size_t wanted_pods = 0;
};

struct JobState {
  std::optional<Controller> controller;
  std::vector<Pod> pods;
};

/// A probe's pod stays up, and is done once its container counts as started.
JobState read_job_state(std::string_view answer, bool is_probe);

/// The keys of each node's taints, by the node's name.
using NodeTaints = std::map<std::string, Strings>;

NodeTaints read_node_taints(std::string_view answer);

}  // namespace stackpin::cluster
