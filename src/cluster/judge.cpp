#include "cluster/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cluster/fleet.hpp"
#include "cluster/log_lines.hpp"
#include "cluster/nccl_tests_log.hpp"
#include "cluster/records.hpp"
#include "util/characters.hpp"
#include "util/error.hpp"

namespace stackpin::cluster {
namespace {

constexpr std::string_view nccl_mark = " NCCL INFO ";
constexpr std::size_t longest_message = 2048;

using Json = OrderedJson;

/// PowerShell saves output as UTF-16, but a log may also hold bytes that are no text at all.
std::string decode_if_possible(const std::string& bytes) {
  try {
    return decode_text(bytes);
  } catch (const Error&) {
    return bytes;
  }
}

void add_missing(const std::string& message, Verdict& verdict,
                 Severity severity = Severity::error) {
  verdict.findings.push_back(
      {"incomplete-log", severity, "", message,
       "give the whole output of a job from `cluster write` or of nccl-tests, or host reports"});
}

void append(Verdict& whole, Verdict part, const std::string& label) {
  for (Check& check : part.checks) {
    check.name += label.empty() ? "" : "[" + label + "]";
    whole.checks.push_back(check);
  }
  for (Finding& finding : part.findings) {
    finding.message = (label.empty() ? "" : label + ": ") + finding.message;
    whole.findings.push_back(finding);
  }
}

/// Reads a line at a time, and keeps only what it needs, since NCCL's logs can be huge.
class Reader {
 public:
  void take(const Evidence& file) {
    const std::string text = decode_if_possible(file.text);
    const std::string_view content = trim(text);
    if (content.starts_with('{')) {
      m_nodes.push_back(NodeReport::parse(text, file.name));
      return;
    }
    m_shows_test = m_has_damaged_record = m_is_own = false;
    for_each_log_line(text, [&](std::string_view line) { take_line(line, file.name); });
    if (m_has_damaged_record) {
      add_missing(file.name + " has a record that was cut short", m_verdict);
    } else if (!m_shows_test && (file.must_show_test || !content.empty())) {
      const std::string_view end =
          content.substr(content.size() - std::min<std::size_t>(content.size(), 600));
      add_missing(content.empty() ? file.name + " is empty"
                                  : fmt::format("{} shows no test. It ends:\n{}", file.name,
                                                last_lines(end, 3)),
                  m_verdict, file.must_show_test ? Severity::error : Severity::warning);
    }
  }

  Judgement judge(const Expectation& expected) {
    std::vector<CollectiveRun> runs = m_tests.finish();
    if (auto own = read_own_run(m_records)) {
      own->launcher.killed = m_launcher.killed;
      // Its nodes exit with 1 for what they find themselves, which the options may override.
      if (!m_launcher.failed.empty() && !has_error(judge_run(*own, {}).findings)) {
        own->launcher.failed = m_launcher.failed;
      }
      runs.push_back(std::move(*own));
    } else if (std::ranges::any_of(m_records,
                                   [](const Json& record) { return record.contains("rank"); })) {
      add_missing("the logs lack their first lines", m_verdict);
    }
    for (std::size_t i = 0; i < runs.size(); ++i) {
      append(m_verdict, judge_run(runs[i], expected),
             runs.size() == 1 ? "" : fmt::format("test {}", i + 1));
    }
    // It fails no run by itself, but explains the fallback or the error that follows.
    if (m_plugin_refused) {
      m_verdict.findings.push_back(
          {"no-gpudirect", Severity::warning, "",
           "aws-ofi-nccl refused to use EFA, since libfabric cannot reach the GPUs' memory",
           "if `stackpin lock` warns of this too, follow its hint, or use a base on which AWS's "
           "EFA installer has run; OFI_NCCL_DISABLE_GDR_REQUIRED_CHECK=1 runs without it, at a "
           "cost in bandwidth"});
    }
    if (!m_nodes.empty()) {
      append(m_verdict, judge_fleet(std::move(m_nodes), expected), "");
    }
    const std::string& complaint =
        m_launcher.killed.empty() ? m_launcher.failed : m_launcher.killed;
    if ((m_verdict.checks.empty() && !has_error(m_verdict.findings)) ||
        (m_nccl_started && runs.empty())) {
      add_missing("there is no test's output to judge", m_verdict);
    } else if (runs.empty() && expected.min_bandwidth.value_or(0) > 0) {
      add_missing("--min-bandwidth needs the log of a collective test", m_verdict);
    } else if (runs.empty() && !complaint.empty() && !has_error(m_verdict.findings)) {
      add_missing("a process ended without a report: " + complaint, m_verdict);
    }
    return {std::move(m_verdict), std::move(runs)};
  }

 private:
  void take_line(std::string_view line, const std::string& source) {
    if (contains(line, record_mark)) {
      m_shows_test = m_is_own = true;
      const std::optional<Json> record = read_record(line);
      // Its node would otherwise go unnoticed.
      m_has_damaged_record |= !record;
      if (record) {
        take_record(*record, source);
      }
      return;
    }
    const bool is_of_nccl = contains(line, nccl_mark);
    m_nccl_started |= is_of_nccl;
    m_plugin_refused |= contains(line, "GDR disabled on GDR-supported instance type");
    if (!is_of_nccl) {
      m_launcher.take(line.substr(0, longest_message));
    }
    // NCCL's messages among our records are of our own job, whose nodes have read them.
    const bool is_of_test = !(m_is_own && is_of_nccl) && m_tests.take(line);
    m_is_own &= !is_of_test;
    m_shows_test |= is_of_nccl || is_of_test;
  }

  void take_record(const Json& record, const std::string& source) {
    if (record["event"] == "report") {
      m_nodes.push_back(NodeReport::parse(record.value("report", Json()).dump(), source));
    } else if (record["event"] == "no-report") {
      const auto text = [&](const char* key, const char* otherwise) {
        return record.value(key, Json()).is_string() ? record[key].get<std::string>() : otherwise;
      };
      m_verdict.findings.push_back(
          {"missing-node", Severity::error, "",
           fmt::format("the probe did not run on {}: {}", text("host", "a node"),
                       text("detail", "")),
           "use an image that stackpin built for a GPU target, which holds the probe"});
    } else {
      m_records.push_back(record);
    }
  }

  Verdict m_verdict;
  std::vector<NodeReport> m_nodes;
  std::vector<Json> m_records;
  NcclTestsLog m_tests;
  LauncherMessages m_launcher;
  bool m_nccl_started = false;
  bool m_plugin_refused = false;
  // Of the file that is being read.
  bool m_is_own = false;
  bool m_shows_test = false;
  bool m_has_damaged_record = false;
};

}  // namespace

Judgement judge(const std::vector<Evidence>& evidence, const Expectation& expected) {
  Reader reader;
  for (const Evidence& file : evidence) {
    reader.take(file);
  }
  return reader.judge(expected);
}

}  // namespace stackpin::cluster
