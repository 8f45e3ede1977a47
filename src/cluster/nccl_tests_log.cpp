// nccl-tests prints a row in three pieces, and NCCL's messages and a launcher's tags can land
// between them. So a row is gathered number by number, over as many lines as it takes.

#include "cluster/nccl_tests_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "cluster/nccl_messages.hpp"
#include "util/error.hpp"

namespace stackpin::cluster {
namespace {

constexpr const char* unnamed = "nccl-tests";
constexpr std::size_t most_tests = 10'000;
// Far longer than any of its lines.
constexpr std::size_t longest_line = 2048;

/// N/A is not a number, and keeps its place as one.
std::optional<double> parse_field(const std::string& word) {
  double value = 0;
  const char* end = word.data() + word.size();
  if (word == "N/A") {
    return NAN;
  }
  return std::from_chars(word.data(), end, value).ptr == end ? std::optional(value) : std::nullopt;
}

/// The lines with which a test starts, in their order. Older releases have only the last.
int place_in_header(std::string_view line) {
  if (line.starts_with("# nccl-tests version")) {
    return 1;
  }
  if (line.starts_with("# Collective test starting")) {
    return 2;
  }
  return line.starts_with("# nThread") ? 3 : 0;
}

}  // namespace

class NcclTest {
 public:
  using Processes = std::map<std::string, NcclTest*, std::less<>>;

  /// A later test may die before it prints a line of its own.
  NcclTest(bool is_expected, Processes& processes)
      : m_is_expected(is_expected), m_processes(processes) {}

  [[nodiscard]] bool is_blank() const {
    return !m_is_expected && m_header == 0 && !has_body() && m_failure.empty();
  }

  /// Whether the line is of the test after this one.
  [[nodiscard]] bool is_followed_by(std::string_view line) const {
    if (const int place = place_in_header(line)) {
      return place <= m_header || has_body();
    }
    // The ranks' own lines may come late, so only another process shows a new test.
    const NcclMessages::Line said = m_has_footer ? m_messages.split(line) : NcclMessages::Line();
    return said.is_start() && !m_processes.contains(said.process) &&
           m_hosts.contains(split(said.process, ':')[0]);
  }

  bool take(std::string_view line) {
    const NcclMessages::Line said = m_messages.split(line);
    // NCCL_DEBUG_FILE gives each process a file, which may be read after a later test.
    const auto writer = m_processes.find(said.process);
    if (writer == m_processes.end() || writer->second == this) {
      m_messages.take(said);
    } else {
      NcclMessages& earlier = writer->second->m_messages;
      earlier.take(earlier.split(line));
    }
    const std::string_view own = said.before.substr(0, longest_line);
    m_run.launcher.take(own);
    for (const char* sign : {"Test NCCL failure", "Test CUDA failure", "Test failure",
                             "Test timeout", "Invalid number of GPUs"}) {
      if (m_failure.empty() && contains(own, sign)) {
        m_failure = trim(own);
      }
    }
    const int place = place_in_header(own);
    m_header = std::max(m_header, place);
    const Strings words = split_words(own);
    const std::size_t before = m_run.ranks.size() + m_run.rows.size();
    if (words.size() > 2 && words[0] == "#") {
      take_comment(own, words);
    } else if (!words.empty()) {
      take_row(words);
    }
    return place != 0 || m_run.ranks.size() + m_run.rows.size() != before;
  }

  CollectiveRun finish() {
    if (m_run.ranks.empty()) {
      m_run.rank_count = 1;
      m_run.ranks[0].detail = "a test started, and the log does not list its ranks";
      m_has_footer = false;
      m_messages.add_host("");
    }
    const bool is_whole = m_has_footer && !m_run.rows.empty() && !m_bytes && !m_lost_a_row;
    const Ending ending = is_whole ? Ending::finished : Ending::cut_off;
    std::map<std::string, std::size_t> nodes;
    bool shows_sockets = false;
    std::map<std::string, std::string> transports;
    for (auto& [number, rank] : m_run.ranks) {
      if (nodes.try_emplace(rank.host, nodes.size()).second) {
        transports[rank.host] = m_messages.transport_of(rank.host);
      }
      rank.node = nodes[rank.host];
      rank.transport = transports[rank.host];
      shows_sockets = shows_sockets || rank.transport == "sockets";
      rank.ending = m_failure.empty() ? ending : Ending::failed;
    }
    if (!m_failure.empty()) {
      m_run.ranks.begin()->second.detail = m_failure;
    }
    if (!shows_sockets && m_messages.shows_sockets()) {
      m_run.ranks.begin()->second.transport = "sockets";
    }
    m_run.is_all_reduce = is_all_reduce();
    return std::move(m_run);
  }

 private:
  /// The columns from `root` on. They have changed between releases.
  struct Layout {
    bool has_root = true;
    /// For each of out-of-place and in-place: time, algbw, busbw, #wrong, and any more.
    std::size_t width = 4;
    /// In 2.9 the fourth was the largest error, which need not be zero.
    bool counts_wrong = true;

    static Layout of(const Strings& header) {
      const auto has = [&](const char* name) { return std::ranges::count(header, name) > 0; };
      return {has("root"), has("i_min") ? 8U : 4U, !has("error")};
    }

    [[nodiscard]] std::size_t first() const { return has_root ? 1 : 0; }
  };

  [[nodiscard]] bool has_body() const { return !m_run.ranks.empty() || !m_run.rows.empty(); }

  /// Older releases print no name. But on more than two ranks, only all-reduce has a bus bandwidth
  /// above its algorithm's. Figures near zero are rounded too far to show that.
  [[nodiscard]] bool is_all_reduce() const {
    if (m_run.program != unnamed) {
      return contains(m_run.program, "all_reduce");
    }
    return m_run.rank_count <= 2 || std::ranges::none_of(m_run.rows, [](const Row& row) {
             return row.algorithm_bandwidth >= 1 &&
                    row.bus_bandwidth < row.algorithm_bandwidth * 1.1;
           });
  }

  void take_comment(std::string_view line, const Strings& words) {
    if (words[1] == "Rank") {
      take_rank(words);
    } else if (words[1] == "size" && words[2] == "count") {
      m_layout = Layout::of(words);
    } else if (contains(line, "Collective test starting:")) {
      m_run.program = words.back();
    } else if (contains(line, "Out of bounds values")) {
      m_has_bounds = contains(line, " OK") || contains(line, " FAILED");
      m_run.reports_wrong_values |= m_has_bounds && !contains(line, ": 0 OK");
    } else if (contains(line, "Avg bus bandwidth")) {
      m_has_footer = m_has_bounds;
      m_run.reports_low_bandwidth |= contains(line, "FAILED");
    }
  }

  void take_rank(const Strings& words) {
    const auto number = parse_unsigned(words[2]);
    const auto on = std::ranges::find(words, "on");
    if (!number || *number >= most_ranks || words.end() - on < 2) {
      return;
    }
    m_run.rank_count = std::max<std::size_t>(m_run.rank_count, *number + 1);
    const auto group = std::find(words.begin(), on, "Group");
    m_run.ranks[*number] = {.host = on[1],
                            .group = group == on ? 0 : parse_unsigned(group[1]).value_or(0),
                            .device = "gpu"};
    m_messages.add_host(on[1]);
    m_hosts.insert(on[1]);
    m_processes[on[1] + ":" + on[-1]] = this;
  }

  void take_row(const Strings& words) {
    auto word = words.begin();
    const auto is_type = [](const std::string& name) {
      return std::ranges::any_of(Strings{"int", "uint", "half", "float", "double", "bfloat", "f8"},
                                 [&](const std::string& type) { return name.starts_with(type); });
    };
    if (words.size() > 2 && parse_unsigned(words[0]) && parse_unsigned(words[1]) &&
        is_type(words[2])) {
      m_lost_a_row = m_lost_a_row || m_bytes;
      m_bytes = parse_unsigned(words[0]);
      m_fields.clear();
      word = std::find_if(word + 2, words.end(), parse_field);
    }
    for (; m_bytes && word != words.end(); ++word) {
      const std::optional<double> field = parse_field(*word);
      if (!field) {
        return;
      }
      m_fields.push_back(*field);
      if (m_fields.size() == m_layout.first() + (2 * m_layout.width)) {
        end_row(*m_bytes);
        m_bytes.reset();
      }
    }
  }

  /// The figures are the out-of-place ones. Not every collective can be checked in place.
  void end_row(std::uint64_t bytes) {
    const double* out = &m_fields[m_layout.first()];
    const double* in = out + m_layout.width;
    const double wrong = std::fmax(out[3], 0) + std::fmax(in[3], 0);
    if (!std::isfinite(out[0] + out[1] + out[2])) {
      m_lost_a_row = true;
      return;
    }
    m_run.rows.push_back(
        {.bytes = bytes,
         .seconds = out[0] / 1e6,
         .algorithm_bandwidth = out[1],
         .bus_bandwidth = out[2],
         .wrong = m_layout.counts_wrong ? static_cast<std::uint64_t>(std::min(wrong, 1e15)) : 0,
         .checked = !std::isnan(out[3])});
  }

  CollectiveRun m_run = {.program = unnamed};
  NcclMessages m_messages;
  Layout m_layout;
  /// Of the row under way.
  std::optional<std::uint64_t> m_bytes;
  std::vector<double> m_fields;
  std::string m_failure;
  bool m_is_expected;
  Processes& m_processes;
  /// The greatest place_in_header() so far.
  int m_header = 0;
  std::set<std::string> m_hosts;

  bool m_has_bounds = false;
  bool m_has_footer = false;
  bool m_lost_a_row = false;
};

NcclTestsLog::NcclTestsLog() {
  m_tests.push_back(std::make_unique<NcclTest>(false, m_processes));
}

NcclTestsLog::~NcclTestsLog() = default;

bool NcclTestsLog::take(std::string_view line) {
  if (m_tests.back()->is_followed_by(line)) {
    if (m_tests.size() == most_tests) {
      throw Error(Exit::bad_input, fmt::format("the logs hold more than {} tests", most_tests),
                  "judge them in parts");
    }
    m_tests.push_back(std::make_unique<NcclTest>(true, m_processes));
  }
  return m_tests.back()->take(line);
}

std::vector<CollectiveRun> NcclTestsLog::finish() {
  std::vector<CollectiveRun> runs;
  for (const std::unique_ptr<NcclTest>& test : m_tests) {
    if (!test->is_blank()) {
      runs.push_back(test->finish());
    }
  }
  return runs;
}

}  // namespace stackpin::cluster
