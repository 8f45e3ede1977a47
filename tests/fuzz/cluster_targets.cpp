// Host reports, and the logs of collective tests.

#include "cluster/judge.hpp"
#include "formats/host_report.hpp"
#include "report/json.hpp"
#include "target.hpp"
#include "util/characters.hpp"

namespace stackpin::fuzz {
namespace {

cluster::Judgement judge_files(const std::string& input) {
  std::vector<cluster::Evidence> files;
  for (const std::string& text : split(input, '\f')) {
    files.push_back({"file", text});
  }
  cluster::Judgement judgement = cluster::judge(files, {});
  // A verdict with neither would pass.
  require(!judgement.verdict.checks.empty() || !judgement.verdict.findings.empty());
  require(is_utf8(format_json({.result = ClusterResult{.runs = judgement.runs}})));
  return judgement;
}

/// judge() tells the kinds of file apart by itself. Each has a name here so that it needs a seed.
Parser log_parser(bool is_our_own) {
  return [is_our_own](const std::string& input) {
    const std::vector<cluster::CollectiveRun> runs = judge_files(input).runs;
    refuse_unless(!runs.empty() && !runs[0].rows.empty() &&
                  contains(input, cluster::record_mark) == is_our_own);
  };
}

void host_report(const std::string& text) {
  const Host host = parse_host_report(text, "host.json").host;
  require(!host.describe().empty());
  refuse_unless(host.target().has_value());
}

}  // namespace

Parsers cluster_parsers() {
  return {
      {"nccl-tests", log_parser(false)},
      {"own-log", log_parser(true)},
      {"fleet",
       [](const std::string& input) { refuse_unless(!judge_files(input).verdict.checks.empty()); }},
      {"host-report", host_report}};
}

}  // namespace stackpin::fuzz
