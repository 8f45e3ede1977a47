#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cluster/job.hpp"
#include "cluster/judge.hpp"
#include "cluster/kubectl.hpp"
#include "util/timings.hpp"

namespace stackpin::cluster {

struct RunOptions {
  std::chrono::seconds limit = {};
  /// Where to save the pods' logs.
  std::optional<std::string> log_folder;
  /// Leaves the job's objects in the cluster.
  bool keep = false;
};

/// Submits a job to Kubernetes, waits for it, and judges its logs.
Judgement run_job(const Job& job, const Kubectl& kubectl, const RunOptions& options,
                  Timings& timings);

}  // namespace stackpin::cluster
