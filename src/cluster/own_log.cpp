#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "cluster/job.hpp"
#include "cluster/records.hpp"
#include "util/error.hpp"
#include "util/nesting.hpp"

namespace stackpin::cluster {
namespace {

using Json = OrderedJson;

constexpr std::size_t longest_host = 253;
// Several times the report of a host with 16 GPUs.
constexpr std::size_t longest_record = 1U << 20U;

void require_one_run(bool holds, const std::string& sign) {
  if (!holds) {
    throw Error(Exit::bad_input, "the logs are of more than one run: " + sign,
                "give each node's log of one run, once");
  }
}

Json without_node(Json plan) {
  plan.erase("node");
  plan.erase("host");
  return plan;
}

class OwnLog {
 public:
  explicit OwnLog(const Json& plan)
      : m_plan(without_node(plan)),
        m_per_node(plan.at("ranks_per_node")),
        m_sizes(plan.at("sizes").get<std::vector<std::uint64_t>>()) {
    if (plan.at("schema") != 1) {
      throw Error(Exit::bad_input, "the log is from a job that a newer stackpin wrote",
                  "judge it with that one");
    }
    const std::size_t nodes = plan.at("nodes");
    if (nodes == 0 || m_per_node == 0 || m_per_node > most_ranks_of_job / nodes) {
      throw std::out_of_range("its number of ranks cannot be right");
    }
    m_run.program = "the collective test";
    m_run.asked = {.nodes = nodes,
                   .transport = plan.at("transport").get<std::string>(),
                   .min_bandwidth = plan.at("min_bandwidth").get<double>()};
    if (plan.at("device") == "gpu") {
      m_run.asked.gpus = m_per_node;
    }
    m_run.rank_count = nodes * m_per_node;
    m_reported.resize(m_run.rank_count);
  }

  void take_plan(const Json& plan) {
    require_one_run(without_node(plan) == m_plan, "their settings differ");
    const std::size_t node = plan.at("node");
    const std::string host = plan.at("host").get<std::string>().substr(0, longest_host);
    if (node >= m_run.rank_count / m_per_node) {
      throw std::out_of_range("a node's number is too high");
    }
    for (std::size_t i = 0; i < m_per_node; ++i) {
      const bool is_new = m_run.ranks.emplace((node * m_per_node) + i, Rank{node, host}).second;
      require_one_run(is_new, fmt::format("node {} starts twice", node));
    }
  }

  void take(const Json& record) {
    if (record.at("event") == "joined") {
      m_run.program = record.at("program");
    } else if (record.at("event") == "size") {
      take_size(record);
    } else if (record.at("event") == "end") {
      take_end(record);
    }
  }

  CollectiveRun finish() {
    for (auto& [number, rank] : m_run.ranks) {
      const std::set<std::uint64_t>& reported = m_reported[number];
      const bool has_all = !m_sizes.empty() && std::ranges::all_of(m_sizes, [&](auto size) {
        return reported.contains(size);
      });
      if (rank.ending == Ending::finished && !has_all) {
        rank.ending = Ending::cut_off;
      }
    }
    const auto count = static_cast<double>(m_run.rank_count);
    for (auto& [bytes, row] : m_rows) {
      row.bytes = bytes;
      row.algorithm_bandwidth = static_cast<double>(bytes) / row.seconds / 1e9;
      row.bus_bandwidth = row.algorithm_bandwidth * 2 * (count - 1) / count;
      m_run.rows.push_back(row);
    }
    return m_run;
  }

 private:
  /// Null where the log has lost the start of its node's output, and so may have lost more.
  Rank* planned(std::size_t number) {
    if (number >= m_run.rank_count) {
      throw std::out_of_range("a rank's number is too high");
    }
    return m_run.ranks.contains(number) ? &m_run.ranks[number] : nullptr;
  }

  void take_size(const Json& record) {
    const std::size_t number = record.at("rank");
    const std::uint64_t bytes = record.at("bytes");
    const std::uint64_t wrong = record.at("wrong");
    const double seconds = record.at("seconds");
    if (seconds <= 0) {
      throw std::out_of_range("a time is not above zero");
    }
    require_one_run(m_reported.at(number).insert(bytes).second,
                    fmt::format("rank {} reports {} bytes twice", number, bytes));
    if (Rank* rank = planned(number)) {
      rank->wrong += wrong;
      if (rank->device.empty() || rank->device == "gpu") {
        rank->device = record.at("device");
      }
    }
    Row& row = m_rows[bytes];
    row.seconds = std::max(row.seconds, seconds);
    row.wrong += wrong;
  }

  void take_end(const Json& record) {
    static const std::map<std::string, Ending> endings = {{"finished", Ending::finished},
                                                          {"died", Ending::died},
                                                          {"failed", Ending::failed},
                                                          {"hung", Ending::hung},
                                                          {"stopped", Ending::stopped}};
    const std::size_t number = record.at("rank");
    if (Rank* rank = planned(number)) {
      require_one_run(rank->ending == Ending::cut_off, fmt::format("rank {} ends twice", number));
      rank->ending = endings.at(record.at("ending"));
      rank->detail = record.at("detail");
      rank->transport = record.at("transport");
    }
  }

  Json m_plan;
  std::size_t m_per_node;
  std::vector<std::uint64_t> m_sizes;
  CollectiveRun m_run;
  std::vector<std::set<std::uint64_t>> m_reported;
  std::map<std::uint64_t, Row> m_rows;
};

Error damaged(const std::exception& cause) {
  return {Exit::bad_input, fmt::format("a record in the log cannot be right: {}", cause.what()),
          "give the logs just as the job wrote them"};
}

}  // namespace

std::optional<Json> read_record(std::string_view line) {
  const std::string_view text = line.substr(line.find(record_mark) + record_mark.size());
  if (text.size() > longest_record) {
    return std::nullopt;
  }
  try {
    require_shallow_json(text);
  } catch (const Error& error) {
    throw damaged(error);
  }
  Json record = Json::parse(text, nullptr, false);
  return record.is_object() && record.contains("event") ? std::optional(std::move(record))
                                                        : std::nullopt;
}

std::optional<CollectiveRun> read_own_run(const std::vector<Json>& records) {
  try {
    std::optional<OwnLog> log;
    for (const Json& record : records) {
      if (record["event"] == "plan") {
        (log ? *log : log.emplace(record)).take_plan(record);
      }
    }
    if (!log) {
      return std::nullopt;
    }
    for (const Json& record : records) {
      log->take(record);
    }
    return log->finish();
  } catch (const Json::exception& error) {
    throw damaged(error);
  } catch (const std::out_of_range& error) {
    throw damaged(error);
  }
}

}  // namespace stackpin::cluster
