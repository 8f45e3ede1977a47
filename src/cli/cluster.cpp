#include <fmt/core.h>

#include <algorithm>

#include "cli/cluster_options.hpp"
#include "cluster/submission.hpp"
#include "cluster/writers.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

using cluster::JobKind;

// For the scheduler, and for pulling the image.
constexpr std::size_t seconds_to_start = 900;

std::string format_sweep(const cluster::CollectiveRun& run) {
  std::vector<Strings> rows = {{"SIZE", "TIME (us)", "ALGORITHM (GB/s)", "BUS (GB/s)", "WRONG"}};
  for (const cluster::Row& row : run.rows) {
    rows.push_back({cluster::binary_size(row.bytes), fmt::format("{:9.1f}", row.seconds * 1e6),
                    fmt::format("{:16.2f}", row.algorithm_bandwidth),
                    fmt::format("{:10.2f}", row.bus_bandwidth),
                    fmt::format("{:>5}", row.checked ? std::to_string(row.wrong) : "-")});
  }
  return run.rows.empty() ? "" : "\n" + format_table(rows);
}

void conclude(const cluster::Judgement& judgement, Report& report) {
  const std::vector<Check>& checks = report.checks.emplace(judgement.verdict.checks);
  report.findings = judgement.verdict.findings;
  report.json_members["runs"] = judgement.runs_as_json();
  for (const cluster::CollectiveRun& run : judgement.runs) {
    report.summary += format_sweep(run);
  }
  const auto count = [&](CheckStatus status) {
    return std::ranges::count(checks, status, &Check::status);
  };
  report.summary +=
      fmt::format("the cluster {}: {} passed, {} failed, {} skipped\n",
                  report.status() == Exit::yes ? "is OK" : "FAILED", count(CheckStatus::pass),
                  count(CheckStatus::fail), count(CheckStatus::skip));
}

class ClusterCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.choice_argument("ACTION", {"write", "run", "judge"}, m_action,
                            "write KIND IMAGE, run KIND IMAGE, or judge FILE...");
    options.remaining_arguments(
        "ARGUMENTS", m_arguments,
        "KIND is job, mpijob, probe, gate or slurm. FILE is a log or a host report");
    m_options.declare(options);
  }

  void run(Report& report, const Context& /*context*/) override {
    if (m_action == "write") {
      write(report);
    } else if (m_action == "run") {
      submit(report);
    } else {
      judge(report);
    }
  }

 private:
  [[nodiscard]] cluster::Job read_job(const std::string& run_id) const {
    if (m_arguments.size() < 2) {
      throw Error(
          Exit::bad_input, fmt::format("`cluster {}` needs a kind and an image", m_action),
          fmt::format("such as `stackpin cluster {} job IMAGE --instance p5.48xlarge`", m_action));
    }
    const JobKind kind = cluster::parse_job_kind(m_arguments[0]);
    if (m_action == "run" && (kind == JobKind::gate || kind == JobKind::slurm)) {
      throw Error(Exit::bad_input, "`cluster run` takes the kinds job, mpijob and probe",
                  fmt::format("use `cluster write {}`, and submit what it gives", m_arguments[0]));
    }
    if (kind != JobKind::gate && m_arguments.size() > 2) {
      throw Error(Exit::bad_input, fmt::format("'{}' is not understood here", m_arguments[2]),
                  "only `cluster write gate` takes a command");
    }
    m_options.refuse_unused({m_action, m_arguments[0]});
    cluster::Job job = m_options.job(kind, m_arguments[1]);
    job.name = m_options.text("--name").value_or("stackpin-" + m_arguments[0] +
                                                 (run_id.empty() ? "" : "-" + run_id));
    job.run_id = run_id;
    job.command = {m_arguments.begin() + 2, m_arguments.end()};
    job.validate();
    return job;
  }

  void write(Report& report) const {
    const cluster::Job job = read_job("");
    const std::string text = job.kind == JobKind::slurm ? cluster::format_slurm_script(job)
                                                        : cluster::format_manifests(job);
    report.values["name"] = job.name;
    if (const auto path = m_options.text("--output")) {
      make_folders(fs::path(*path).parent_path());
      write_file(*path, text);
      report.values["path"] = *path;
      report.summary = fmt::format("wrote {}\n", *path);
    } else {
      report.document = report.values["content"] = text;
    }
  }

  void submit(Report& report) const {
    const cluster::Job job = read_job(unique_suffix().substr(0, 8));
    const std::chrono::seconds limit(
        m_options.number("--wait").value_or(job.timeout_seconds + seconds_to_start));
    const std::optional<std::string> folder = m_options.text("--logs");
    make_folders(folder.value_or(""));
    report.values["name"] = job.name;

    cluster::Submission submission(job, m_options.kubectl(), m_options.keep());
    {
      const PhaseTimer timer(report.timings, "job");
      submission.create();
      submission.wait(limit);
    }
    const PhaseTimer timer(report.timings, "logs");
    const std::vector<cluster::Evidence> logs = submission.collect();
    for (std::size_t i = 0; folder && i < logs.size(); ++i) {
      write_file(fs::path(*folder) / logs[i].name, logs[i].text);
    }
    cluster::Expectation expected = job.expected;
    if (job.kind == JobKind::probe) {
      expected.nodes = std::max(expected.nodes.value_or(0), submission.wanted());
    }
    cluster::Judgement judgement = cluster::judge(logs, expected);
    std::ranges::copy(submission.findings(), std::back_inserter(judgement.verdict.findings));
    conclude(judgement, report);
  }

  void judge(Report& report) const {
    m_options.refuse_unused({m_action});
    if (m_arguments.empty()) {
      throw Error(Exit::bad_input, "`cluster judge` needs something to judge",
                  "give logs or host reports, a folder of them, or - for standard input");
    }
    const cluster::Expectation expected = m_options.expectation();
    conclude(cluster::judge(cluster::read_evidence(m_arguments), expected), report);
  }

  std::string m_action;
  Strings m_arguments;
  ClusterOptions m_options;
};

}  // namespace

std::unique_ptr<Subcommand> make_cluster_command() {
  return std::make_unique<ClusterCommand>();
}

}  // namespace stackpin
