#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "cluster/expectation.hpp"
#include "util/text.hpp"

namespace stackpin::cluster {

/// Above this, a sum of the test's values is no longer exact in FP32.
inline constexpr std::size_t most_ranks_of_job = 50'000;

enum class JobKind : std::uint8_t { job, mpijob, probe, gate, slurm };

JobKind parse_job_kind(const std::string& text);

using Pairs = std::map<std::string, std::string>;

/// All that a written job depends on.
struct Job {
  JobKind kind = JobKind::job;
  std::string image;
  std::string name;
  Expectation expected;
  /// Processes on each node, where there is to be no GPU.
  std::size_t cpu_ranks = 0;
  std::string framework = "auto";
  std::optional<std::uint64_t> max_bytes;
  std::size_t timeout_seconds = 900;
  std::size_t stall_seconds = 120;
  Pairs variables;

  std::string kubernetes_namespace;
  Pairs selectors;
  /// Keys of taints.
  Strings tolerations;
  Pairs resources;
  Strings pull_secrets;
  /// Marks the objects of one submission.
  std::string run_id;
  /// What the gated pod runs. Empty for the image's own command.
  Strings command;

  /// For Slurm.
  std::string runtime = "pyxis";

  /// Throws an Error for what the scheduler would refuse, or what would prove nothing.
  void validate() const;

  [[nodiscard]] std::size_t nodes() const { return expected.nodes.value_or(2); }
  [[nodiscard]] std::size_t gpus() const { return expected.gpus.value_or(0); }
  [[nodiscard]] std::size_t efa_devices() const { return expected.efa_devices.value_or(0); }

  /// The command for each node, which still lacks `--coordinator HOST`. The scheduler gives each
  /// node its number in `node_variable`.
  [[nodiscard]] Strings node_command(const std::string& node_variable) const;
};

/// Where the nodes find the Python package.
inline const std::string package_path = "/stackpin/stackpin_cluster";

/// The package's sources, by file name.
Pairs package_files();

/// Whether an image's name for Slurm is a file that Pyxis or Apptainer has made.
bool is_image_file(std::string_view image);

}  // namespace stackpin::cluster
