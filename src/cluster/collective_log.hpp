#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/expectation.hpp"
#include "cluster/launcher_messages.hpp"
#include "model/check.hpp"
#include "model/finding.hpp"
#include "util/text.hpp"

namespace stackpin::cluster {

/// Starts each of our records. The same as in records.py.
inline constexpr std::string_view record_mark = "@stackpin-cluster ";

/// A log that names more is taken to be damaged.
inline constexpr std::size_t most_ranks = 1'000'000;

enum class Ending : std::uint8_t {
  finished,
  cut_off,  ///< The log ends before the rank does.
  died,
  failed,
  hung,
  stopped,
};

struct Rank {
  /// Its node's number, and that machine's name.
  std::size_t node = 0;
  std::string host;
  /// NCCL_TESTS_SPLIT makes several groups, and no data passes between them.
  std::size_t group = 0;
  Ending ending = Ending::cut_off;
  std::string detail;
  /// "cpu" if any of its results lay there. Empty if it gave none.
  std::string device;
  /// "efa", "infiniband", "nvlink", "sockets" or NCCL's own name for another. Empty if nothing
  /// proves one.
  std::string transport;
  std::uint64_t wrong = 0;
};

/// One size of the sweep. Bandwidths are in GB/s.
struct Row {
  std::uint64_t bytes = 0;
  double seconds = 0;
  double algorithm_bandwidth = 0;
  double bus_bandwidth = 0;
  std::uint64_t wrong = 0;
  bool checked = true;
};

/// What a log says of one run, whoever wrote it.
struct CollectiveRun {
  std::string program;
  bool is_all_reduce = true;
  /// What the job itself was written to ask.
  Expectation asked;
  std::size_t rank_count = 0;
  /// By number. Only those that the log names, since it may claim any count.
  std::map<std::size_t, Rank> ranks;
  std::vector<Row> rows;
  /// The program's own verdicts, which its rows need not show.
  bool reports_wrong_values = false;
  bool reports_low_bandwidth = false;
  LauncherMessages launcher;
};

/// Checks of a run, and the findings behind those that fail.
struct Verdict {
  std::vector<Check> checks;
  std::vector<Finding> findings;
};

/// What `expected` says overrides what the job asked.
Verdict judge_run(const CollectiveRun& run, const Expectation& expected);

/// "8 B", "512 KiB".
std::string binary_size(std::uint64_t bytes);

}  // namespace stackpin::cluster
