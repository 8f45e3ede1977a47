#pragma once

#include <chrono>

#include <vector>

#include "cluster/job.hpp"
#include "cluster/judge.hpp"
#include "cluster/kubectl.hpp"
#include "cluster/kubectl_answers.hpp"

namespace stackpin::cluster {

/// A job in a Kubernetes cluster. Its objects are told from all others by the job's run_id, and go
/// when this does.
class Submission {
 public:
  Submission(Job job, Kubectl kubectl, bool keep);
  Submission(const Submission&) = delete;
  Submission& operator=(const Submission&) = delete;
  ~Submission();

  /// Never changes an object that exists.
  void create();

  /// Returns once every pod that can has given its result, or the limit has passed.
  void wait(std::chrono::seconds limit);

  /// The logs of the pods that started. Throws an Error that says why, if none did.
  [[nodiscard]] std::vector<Evidence> collect() const;

  /// What went wrong that only Kubernetes knows of.
  [[nodiscard]] std::vector<Finding> findings() const;

  /// How many pods should give a result.
  [[nodiscard]] std::size_t wanted() const { return m_wanted; }

 private:
  [[nodiscard]] std::string selector() const;
  [[nodiscard]] std::string explain_no_start() const;
  /// A DaemonSet does not count the nodes whose taints keep it off, as when they are not ready.
  void list_nodes();
  /// A sentence for each listed node that has no pod.
  [[nodiscard]] Strings nodes_left_out() const;
  [[nodiscard]] bool only_unschedulable_probes_remain() const;
  /// Gives whether no more can come.
  bool look();

  Job m_job;
  Kubectl m_kubectl;
  bool m_keep;
  bool m_may_exist = false;
  std::size_t m_wanted = 0;
  std::vector<Pod> m_pods;
  /// The nodes that a probe selects.
  NodeTaints m_nodes;
};

}  // namespace stackpin::cluster
