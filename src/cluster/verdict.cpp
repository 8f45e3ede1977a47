#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "cluster/collective_log.hpp"

namespace stackpin::cluster {
namespace {

using RankTest = std::function<bool(const Rank&)>;

struct Fault {
  Ending ending;
  const char* code;
  const char* verb;
  const char* hint;
};

// The first two explain any of the rest, and so does a rank that never reported.
constexpr std::size_t root_causes = 2;
constexpr const char* why_killed =
    "signal 9 usually means that memory ran out; see the node's kernel log";
constexpr std::array<Fault, 5> faults = {{
    {Ending::died, "rank-died", "died", why_killed},
    {Ending::cut_off, "incomplete-log", "did not report to the end",
     "the job was killed, still runs, or its log was cut; `kubectl logs -l` needs --tail=-1"},
    {Ending::failed, "collective-error", "failed", "the log has the whole error"},
    {Ending::hung, "collective-hang", "hung",
     "check the links, and that the security group or network policy lets the nodes reach each "
     "other on every port; if a node started late, raise --timeout"},
    {Ending::stopped, "incomplete-log", "did not finish", "see why in the scheduler's events"},
}};

class Judge {
 public:
  Judge(const CollectiveRun& run, const Expectation& expected) : m_run(run), m_expected(expected) {
    for (const auto& [number, rank] : run.ranks) {
      ++m_ranks_on_node[rank.node];
      m_nodes_of_group[rank.group].insert(rank.node);
      ++m_endings[rank.ending];
    }
    m_is_whole = m_endings[Ending::finished] == run.rank_count;
  }

  Verdict verdict() {
    check("ranks", &Judge::ranks);
    check("device", &Judge::device);
    check("values", &Judge::values);
    check("transport", &Judge::transport);
    check("bandwidth", &Judge::bandwidth);
    // nccl-tests itself exits with 1 for the faults above.
    if (!m_run.launcher.failed.empty() && !has_error(m_verdict.findings)) {
      m_verdict.checks[0].status = CheckStatus::fail;
      find("collective-error", "a process failed: " + m_run.launcher.failed,
           "the log has the whole error");
    }
    return m_verdict;
  }

 private:
  /// The check passes unless `step` finds an error or skips it.
  void check(const char* name, void (Judge::*step)(Check&)) {
    const auto before = static_cast<std::ptrdiff_t>(m_verdict.findings.size());
    Check result = {.name = name, .status = CheckStatus::pass};
    (this->*step)(result);
    if (std::any_of(m_verdict.findings.begin() + before, m_verdict.findings.end(),
                    [](const Finding& finding) { return finding.severity == Severity::error; })) {
      result.status = CheckStatus::fail;
    }
    m_verdict.checks.push_back(result);
  }

  void find(const char* code, const std::string& message, const std::string& hint,
            Severity severity = Severity::error) {
    m_verdict.findings.push_back({code, severity, "", message, hint});
  }

  static void skip(Check& result, const std::string& reason) {
    result.status = CheckStatus::skip;
    result.detail = reason;
  }

  /// "ranks 8, 9 on node-b". Empty if no rank fits.
  [[nodiscard]] std::string name_ranks(const RankTest& fits) const {
    Strings numbers;
    std::set<std::string> hosts;
    for (const auto& [number, rank] : m_run.ranks) {
      if (fits(rank)) {
        numbers.push_back(std::to_string(number));
        hosts.insert(rank.host);
      }
    }
    hosts.erase("");
    if (numbers.empty()) {
      return "";
    }
    return fmt::format("rank{} {}{}{}", numbers.size() == 1 ? "" : "s", join_some(numbers, 8),
                       hosts.empty() ? "" : " on ", join_some({hosts.begin(), hosts.end()}, 8));
  }

  [[nodiscard]] std::size_t nodes() const { return m_ranks_on_node.size(); }

  /// Those on nodes that share no group with another node.
  [[nodiscard]] std::string ranks_off_the_network() const {
    std::set<std::size_t> linked;
    for (const auto& [group, members] : m_nodes_of_group) {
      if (members.size() > 1) {
        linked.insert(members.begin(), members.end());
      }
    }
    return name_ranks([&](const Rank& rank) { return !linked.contains(rank.node); });
  }

  /// Whether there are any.
  bool find_unheard() {
    const std::size_t count = m_run.rank_count - m_run.ranks.size();
    Strings first;
    for (std::size_t number = 0; first.size() < std::min<std::size_t>(count, 8); ++number) {
      if (!m_run.ranks.contains(number)) {
        first.push_back(std::to_string(number));
      }
    }
    if (count > 0) {
      find("missing-rank",
           fmt::format(
               "rank{} {}{} never reported", count == 1 ? "" : "s", join(first, ", "),
               count > first.size() ? fmt::format(" and {} more", count - first.size()) : ""),
           "check that every node started, and give all the logs from their first line");
    }
    return count > 0;
  }

  void find_unfinished() {
    bool is_explained = find_unheard();
    for (std::size_t i = 0; i < faults.size() && (!is_explained || i != root_causes); ++i) {
      const Fault& fault = faults.at(i);
      const auto fits = [&](const Rank& rank) { return rank.ending == fault.ending; };
      const auto first =
          std::ranges::find_if(m_run.ranks, [&](const auto& each) { return fits(each.second); });
      if (first != m_run.ranks.end() && (!is_explained || fault.ending != Ending::stopped)) {
        is_explained = true;
        const std::string& detail = first->second.detail;
        find(fault.code,
             fmt::format("{} {}{}{}", name_ranks(fits), fault.verb, detail.empty() ? "" : ": ",
                         detail),
             fault.hint);
      }
    }
  }

  void ranks(Check& result) {
    const std::size_t count = m_run.rank_count;
    result.detail = fmt::format("{} of {} finished, on {}", m_endings[Ending::finished],
                                count_of(count, "rank"), count_of(nodes(), "node"));
    result.measurements = {{"ranks", count}, {"nodes", nodes()}};
    // After a rank's own error, the launcher kills the others.
    if (!m_run.launcher.killed.empty() &&
        m_endings[Ending::finished] + m_endings[Ending::cut_off] == m_run.ranks.size()) {
      find("rank-died", "a process was killed: " + m_run.launcher.killed, why_killed);
    }
    if (!m_is_whole) {
      find_unfinished();
      return;
    }
    const char* hint = "check the number of processes that the launcher was given";
    if (count == 1) {
      find("missing-rank", "the test had one rank, so it used no link",
           "under mpirun or srun, nccl-tests must be built with MPI=1");
    } else if (nodes() < m_expected.nodes.value_or(0)) {
      find("missing-rank",
           fmt::format("the test ran on {} of {} nodes", nodes(), m_expected.nodes.value_or(0)),
           hint);
    } else if (const std::string few = name_ranks([&](const Rank& rank) {
                 return m_ranks_on_node.at(rank.node) < m_expected.gpus.value_or(0);
               });
               !few.empty()) {
      find("missing-rank",
           fmt::format("a node should have {}, and there are only {}",
                       count_of(m_expected.gpus.value_or(0), "rank"), few),
           hint);
    }
  }

  [[nodiscard]] std::string ranks_off_the_gpu() const {
    return name_ranks(
        [](const Rank& rank) { return !rank.device.empty() && rank.device != "gpu"; });
  }

  void device(Check& result) {
    if (m_run.rows.empty()) {
      skip(result, "no result was reported");
      return;
    }
    const std::string elsewhere = ranks_off_the_gpu();
    result.device = elsewhere.empty() ? "gpu" : "cpu";
    result.detail = m_run.program;
    if (!elsewhere.empty() && (m_expected.gpus || m_run.asked.gpus)) {
      find("cpu-only", elsewhere + " ran on the CPU, and GPUs were asked for",
           "write the job with --instance or --gpus, for an image with a GPU target");
    } else if (!elsewhere.empty()) {
      find("gpu-not-validated", "this run was on the CPU, so it proves nothing of GPUs or NCCL", "",
           Severity::note);
    }
  }

  void values(Check& result) {
    Strings sizes;
    std::uint64_t wrong = 0;
    for (const Row& row : m_run.rows) {
      if (row.wrong > 0) {
        wrong += row.wrong;
        sizes.push_back(binary_size(row.bytes));
      }
    }
    result.detail = fmt::format("{} wrong in {}", wrong, count_of(m_run.rows.size(), "size"));
    const char* hint = "run the probe on these nodes, and keep work off them until this is mended";
    if (wrong > 0) {
      const std::string who = name_ranks([](const Rank& rank) { return rank.wrong > 0; });
      find("wrong-result",
           fmt::format("{} came back at {}{}{}", count_of(wrong, "wrong value"),
                       join_some(sizes, 4), who.empty() ? "" : ", to ", who),
           hint);
    } else if (m_run.reports_wrong_values) {
      result.detail = "out of bounds";
      find("wrong-result", "nccl-tests found values out of bounds", hint);
    } else if (!std::ranges::all_of(m_run.rows, &Row::checked)) {
      result.detail = "not checked";
      find("values-unchecked", "nccl-tests did not check its results", "run it with -c 1");
    } else if (!m_is_whole) {
      skip(result, "the run did not finish");
    }
  }

  void find_unused_network(Check& result, const std::string& who, bool is_required) {
    const Severity severity = is_required ? Severity::error : Severity::warning;
    if (nodes() > 1) {
      skip(result, "a node sent nothing to another");
      find("transport-unproven", who + " had no group that spans two nodes",
           "run it without NCCL_TESTS_SPLIT, or with groups that cross the nodes", severity);
      return;
    }
    skip(result, "one node uses no network");
    if (is_required || (!m_expected.nodes && !m_run.asked.nodes)) {
      find("transport-unproven", "every rank was on one node, so nothing crossed the network",
           is_required ? "run it on two nodes or more"
                       : "give --nodes N for the number that should have run, even if that is 1",
           severity);
    }
  }

  void transport(Check& result) {
    const std::string wanted =
        m_expected.transport_for(nodes()).value_or(m_run.asked.transport.value_or("auto"));
    const bool is_required = wanted != "auto" && wanted != "any";
    std::set<std::string> used;
    for (const auto& [number, rank] : m_run.ranks) {
      used.insert(rank.transport.empty() ? "unknown" : rank.transport);
    }
    result.detail = join({used.begin(), used.end()}, ", ");
    const auto named = [&](const char* name) {
      return name_ranks([&](const Rank& rank) { return rank.transport == name; });
    };
    const bool nccl_crosses_nodes = nodes() > 1 && ranks_off_the_gpu().empty();
    const char* how_to_prove = "run it with NCCL_DEBUG=INFO, and keep every rank's output";
    if (used.contains("sockets") && (is_required || (wanted == "auto" && nccl_crosses_nodes))) {
      find("socket-fallback",
           fmt::format("{} used TCP sockets{}", named("sockets"),
                       is_required ? " in place of " + wanted : ""),
           "look for NET/ in the log; EFA needs its devices in the pod, and an image with "
           "`fabric = \"efa\"`; where TCP is meant, give --transport any");
    } else if (!m_is_whole) {
      skip(result, "the run did not finish");
    } else if (const std::string apart = ranks_off_the_network(); !apart.empty()) {
      find_unused_network(result, apart, is_required);
    } else if (used.contains("unknown")) {
      result.status = CheckStatus::skip;
      if (wanted != "any") {
        find("transport-unproven", "the log does not show the transport of " + named(""),
             how_to_prove, is_required ? Severity::error : Severity::warning);
      }
    } else if (is_required && used != std::set{wanted}) {
      find("transport-unproven",
           fmt::format("{} is required, and NCCL used {}", wanted, result.detail),
           used.contains("nvlink")
               ? "NVLink joins these hosts; to test their network, set NCCL_MNNVL_ENABLE=0"
               : "look for NET/ in the log");
    }
  }

  void bandwidth(Check& result) {
    if (!m_is_whole || m_run.rows.empty()) {
      skip(result, "the run did not finish");
      return;
    }
    // The slowest of the largest, since a size may come once for each type or cycle.
    const Row& row = *std::ranges::max_element(
        m_run.rows, {}, [](const Row& each) { return std::pair(each.bytes, -each.bus_bandwidth); });
    // The published figures are for one all-reduce over every rank.
    const bool is_as_published = m_run.is_all_reduce && m_nodes_of_group.size() == 1;
    const double usual = is_as_published ? m_expected.floor_for(nodes(), row.bytes).value_or(0) : 0;
    // Only a floor that was named may lower the job's own.
    const double floor =
        m_expected.min_bandwidth.value_or(std::max(usual, m_run.asked.min_bandwidth.value_or(0)));
    const std::string figure =
        fmt::format("{:.2f} GB/s at {}", row.bus_bandwidth, binary_size(row.bytes));
    result.detail = floor > 0 ? fmt::format("{}, against a floor of {}", figure, floor)
                              : figure + "; --min-bandwidth would set a floor";
    result.status = floor > 0 ? CheckStatus::pass : CheckStatus::skip;
    result.seconds = row.seconds;
    result.measurements = {{"bytes", row.bytes},
                           {"algorithm_gb_per_second", row.algorithm_bandwidth},
                           {"bus_gb_per_second", row.bus_bandwidth},
                           {"floor_gb_per_second", floor}};
    const char* hint =
        "sweep to 1 GiB or more; check the placement group and that each node has all its "
        "devices; then look for the odd node with `cluster run probe`";
    if (row.bus_bandwidth < floor) {
      find("low-bandwidth", fmt::format("bus bandwidth is {}, under {} GB/s", figure, floor), hint);
    } else if (m_run.reports_low_bandwidth) {
      find("low-bandwidth", "nccl-tests found its average under NCCL_TESTS_MIN_BW", hint);
    }
  }

  const CollectiveRun& m_run;
  const Expectation& m_expected;
  std::map<std::size_t, std::size_t> m_ranks_on_node;
  std::map<std::size_t, std::set<std::size_t>> m_nodes_of_group;
  std::map<Ending, std::size_t> m_endings;
  bool m_is_whole = false;
  Verdict m_verdict;
};

}  // namespace

Verdict judge_run(const CollectiveRun& run, const Expectation& expected) {
  return Judge(run, expected).verdict();
}

std::string binary_size(std::uint64_t bytes) {
  const char* unit = "B";
  for (const char* next : {"KiB", "MiB", "GiB"}) {
    if (bytes == 0 || bytes % 1024 != 0) {
      break;
    }
    bytes /= 1024;
    unit = next;
  }
  return fmt::format("{} {}", bytes, unit);
}

}  // namespace stackpin::cluster
