#include "cluster/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "cluster/fleet.hpp"
#include "cluster/mpirun_tags.hpp"
#include "cluster/records.hpp"
#include "util/characters.hpp"
#include "util/error.hpp"

namespace stackpin::cluster {
namespace {

constexpr std::string_view nccl_mark = " NCCL INFO ";

using Json = OrderedJson;

/// PowerShell saves output as UTF-16, but a log may also hold bytes that are no text at all.
std::string decode_if_possible(const std::string& bytes) {
  try {
    return decode_text(bytes);
  } catch (const Error&) {
    return bytes;
  }
}

void add_missing(const char* code, const std::string& message, Verdict& verdict) {
  verdict.findings.push_back(
      {code, Severity::error, "", message,
       "give the whole output of a job from `cluster write` or of nccl-tests, or host reports"});
}

void take_probe_records(const Evidence& log, const Strings& lines, std::vector<NodeReport>& nodes,
                        Verdict& verdict) {
  for (const Json& record : read_records(lines)) {
    if (record["event"] == "report") {
      nodes.push_back(NodeReport::parse(record.value("report", Json()).dump(), log.name));
    } else if (record["event"] == "no-report") {
      const auto text = [&](const char* key, const char* otherwise) {
        return record.value(key, Json()).is_string() ? record[key].get<std::string>() : otherwise;
      };
      verdict.findings.push_back(
          {"missing-node", Severity::error, "",
           fmt::format("the probe did not run on {}: {}", text("host", "a node"),
                       text("detail", "")),
           "use an image that stackpin built for a GPU target, which holds the probe"});
    }
  }
}

/// A line that starts as a record and is none. Its node would otherwise go unnoticed.
bool has_damaged_record(const Strings& lines) {
  const auto marked = std::ranges::count_if(
      lines, [](const std::string& line) { return contains(line, record_mark); });
  return static_cast<std::size_t>(marked) != read_records(lines).size();
}

/// It fails no run by itself, but explains the fallback or the error that follows.
void find_refusal_of_plugin(const Strings& lines, Verdict& verdict) {
  if (std::ranges::any_of(lines, [](const std::string& line) {
        return contains(line, "GDR disabled on GDR-supported instance type");
      })) {
    verdict.findings.push_back(
        {"no-gpudirect", Severity::warning, "",
         "aws-ofi-nccl refused to use EFA, since libfabric cannot reach the GPUs' memory",
         "if `stackpin lock` warns of this too, follow its hint, or use a base on which AWS's EFA "
         "installer has run; OFI_NCCL_DISABLE_GDR_REQUIRED_CHECK=1 runs without it, at a cost in "
         "bandwidth"});
  }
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

}  // namespace

std::vector<Evidence> read_evidence(const Strings& paths) {
  std::vector<Evidence> evidence;
  for (const std::string& path : paths) {
    if (path == "-") {
      evidence.push_back({"standard input", read_user_bytes("/dev/stdin", Author::program)});
    } else if (fs::is_directory(path)) {
      const std::size_t before = evidence.size();
      for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(path), {})) {
        if (fs::is_regular_file(file) && !file.filename().string().starts_with('.')) {
          evidence.push_back({file, read_user_bytes(file, Author::program)});
        }
      }
      if (evidence.size() == before) {
        evidence.push_back({path, ""});
      }
    } else if (fs::exists(path)) {
      evidence.push_back({path, read_user_bytes(path, Author::program)});
    } else {
      throw Error(Exit::bad_input, path + " does not exist",
                  "give logs or host reports, a folder of them, or - for standard input");
    }
  }
  return evidence;
}

Judgement judge(const std::vector<Evidence>& evidence, const Expectation& expected) {
  Judgement result;
  Verdict& verdict = result.verdict;
  std::vector<NodeReport> nodes;
  Strings all_lines;
  for (const Evidence& each : evidence) {
    const std::string text = decode_if_possible(each.text);
    if (trim(text).starts_with('{')) {
      nodes.push_back(NodeReport::parse(text, each.name));
      continue;
    }
    const Strings lines = without_mpirun_tags(split_lines(text));
    take_probe_records(each, lines, nodes, verdict);
    all_lines.insert(all_lines.end(), lines.begin(), lines.end());
    if (trim(text).empty()) {
      add_missing("incomplete-log", each.name + " is empty", verdict);
    } else if (has_damaged_record(lines)) {
      add_missing("incomplete-log", each.name + " has a record that was cut short", verdict);
    } else if (!contains(text, record_mark) && !contains(text, nccl_mark) &&
               read_nccl_tests_runs(lines).empty()) {
      add_missing("incomplete-log",
                  fmt::format("{} shows no test. It ends:\n{}", each.name,
                              last_lines(text, 3).substr(0, 600)),
                  verdict);
    }
  }

  result.runs = read_nccl_tests_runs(all_lines);
  if (auto own = read_own_run(all_lines)) {
    result.runs.push_back(std::move(*own));
  } else if (std::ranges::any_of(read_records(all_lines),
                                 [](const Json& record) { return record.contains("rank"); })) {
    add_missing("incomplete-log", "the logs lack their first lines", verdict);
  }
  for (std::size_t i = 0; i < result.runs.size(); ++i) {
    append(verdict, judge_run(result.runs[i], expected),
           result.runs.size() == 1 ? "" : fmt::format("test {}", i + 1));
  }
  find_refusal_of_plugin(all_lines, verdict);
  if (!nodes.empty()) {
    append(verdict, judge_fleet(std::move(nodes), expected), "");
  }
  const bool nccl_started = std::ranges::any_of(all_lines, [](const std::string& line) {
    return contains(line, nccl_mark) && !contains(line, record_mark);
  });
  if ((verdict.checks.empty() && verdict.findings.empty()) ||
      (nccl_started && result.runs.empty())) {
    add_missing("incomplete-log", "there is no test's output to judge", verdict);
  } else if (result.runs.empty() && expected.min_bandwidth.value_or(0) > 0) {
    add_missing("incomplete-log", "--min-bandwidth needs the log of a collective test", verdict);
  }
  return result;
}

}  // namespace stackpin::cluster
