#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "cluster/collective_log.hpp"
#include "cluster/records.hpp"
#include "util/error.hpp"
#include "util/nesting.hpp"

namespace stackpin::cluster {
namespace {

using Json = OrderedJson;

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
    if (nodes == 0 || m_per_node == 0 || m_per_node > most_ranks / nodes) {
      throw std::out_of_range("its number of ranks cannot be right");
    }
    m_run.program = "the collective test";
    m_run.asked = {.nodes = nodes,
                   .transport = plan.at("transport").get<std::string>(),
                   .min_bandwidth = plan.at("min_bandwidth").get<double>()};
    if (plan.at("device") == "gpu") {
      m_run.asked.gpus = m_per_node;
    }
    m_run.ranks.resize(nodes * m_per_node);
    m_reported.resize(m_run.ranks.size());
    for (std::size_t i = 0; i < m_run.ranks.size(); ++i) {
      m_run.ranks[i].node = i / m_per_node;
    }
  }

  void take_plan(const Json& plan) {
    require_one_run(without_node(plan) == m_plan, "their settings differ");
    const std::size_t node = plan.at("node");
    for (std::size_t i = 0; i < m_per_node; ++i) {
      Rank& rank = m_run.ranks.at((node * m_per_node) + i);
      require_one_run(rank.ending == Ending::unheard, fmt::format("node {} starts twice", node));
      rank.ending = Ending::cut_off;
      rank.host = plan.at("host");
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
    for (std::size_t i = 0; i < m_run.ranks.size(); ++i) {
      const bool has_all = !m_sizes.empty() && std::ranges::all_of(m_sizes, [&](auto size) {
        return m_reported[i].contains(size);
      });
      if (m_run.ranks[i].ending == Ending::finished && !has_all) {
        m_run.ranks[i].ending = Ending::cut_off;
      }
    }
    const auto count = static_cast<double>(m_run.ranks.size());
    for (auto& [bytes, row] : m_rows) {
      row.bytes = bytes;
      row.algorithm_bandwidth = static_cast<double>(bytes) / row.seconds / 1e9;
      row.bus_bandwidth = row.algorithm_bandwidth * 2 * (count - 1) / count;
      m_run.rows.push_back(row);
    }
    return m_run;
  }

 private:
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
    Rank& rank = m_run.ranks[number];
    rank.wrong += wrong;
    if (rank.device.empty() || rank.device == "gpu") {
      rank.device = record.at("device");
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
    Rank& rank = m_run.ranks.at(number);
    // A log that has lost its start may have lost more.
    if (rank.ending == Ending::unheard) {
      return;
    }
    require_one_run(rank.ending == Ending::cut_off, fmt::format("rank {} ends twice", number));
    rank.ending = endings.at(record.at("ending"));
    rank.detail = record.at("detail");
    rank.transport = record.at("transport");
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

std::vector<Json> read_records(const Strings& lines) {
  std::vector<Json> records;
  for (const std::string& line : lines) {
    if (const std::size_t at = line.find(record_mark); at != std::string::npos) {
      const std::string text = line.substr(at + record_mark.size());
      try {
        require_shallow_json(text);
      } catch (const Error& error) {
        throw damaged(error);
      }
      Json record = Json::parse(text, nullptr, false);
      if (record.is_object() && record.contains("event")) {
        records.push_back(std::move(record));
      }
    }
  }
  return records;
}

std::optional<CollectiveRun> read_own_run(const Strings& lines) {
  const std::vector<Json> records = read_records(lines);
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
