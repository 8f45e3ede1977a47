#include "cluster/run_job.hpp"

#include <algorithm>

#include "cluster/submission.hpp"
#include "util/temporary.hpp"

namespace stackpin::cluster {

Judgement run_job(const Job& job, const Kubectl& kubectl, const RunOptions& options,
                  Timings& timings) {
  Submission submission(job, kubectl, options.keep);
  {
    const PhaseTimer timer(timings, "job");
    submission.create();
    submission.wait(options.limit);
  }
  const PhaseTimer timer(timings, "logs");
  const std::vector<Evidence> logs = submission.collect();
  for (std::size_t i = 0; options.log_folder && i < logs.size(); ++i) {
    write_file(fs::path(*options.log_folder) / logs[i].name, logs[i].text);
  }
  Expectation expected = job.expected;
  if (job.kind == JobKind::probe) {
    expected.nodes = std::max(expected.nodes.value_or(0), submission.wanted());
  }
  Judgement judgement = judge(logs, expected);
  std::ranges::copy(submission.findings(), std::back_inserter(judgement.verdict.findings));
  return judgement;
}

}  // namespace stackpin::cluster
