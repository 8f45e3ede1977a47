#include <fmt/core.h>

#include <algorithm>

#include "cli/cluster_options.hpp"
#include "cluster/run_job.hpp"
#include "cluster/writers.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

using cluster::JobKind;

// For the scheduler, and for pulling the image.
constexpr std::size_t seconds_to_start = 900;

void report_judgement(const cluster::Judgement& judgement, ClusterResult& result, Report& report) {
  report.checks = judgement.verdict.checks;
  report.findings = judgement.verdict.findings;
  result.runs = judgement.runs;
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
    ClusterWriteResult& result = report.result.emplace<ClusterWriteResult>();
    result.job_name = job.name;
    const std::optional<std::string> path = m_options.text("--output");
    if (path) {
      make_folders(fs::path(*path).parent_path());
      write_file(*path, text);
    }
    result.document = {text, path.value_or("")};
  }

  void submit(Report& report) const {
    const cluster::Job job = read_job(unique_suffix().substr(0, 8));
    const std::chrono::seconds limit(
        m_options.number("--wait").value_or(job.timeout_seconds + seconds_to_start));
    const std::optional<std::string> folder = m_options.text("--logs");
    make_folders(folder.value_or(""));
    ClusterResult& result = report.result.emplace<ClusterResult>();
    result.job_name = job.name;
    report_judgement(cluster::run_job(job, m_options.kubectl(), {limit, folder, m_options.keep()},
                                      report.timings),
                     result, report);
  }

  void judge(Report& report) const {
    m_options.refuse_unused({m_action});
    if (m_arguments.empty()) {
      throw Error(Exit::bad_input, "`cluster judge` needs something to judge",
                  "give logs or host reports, a folder of them, or - for standard input");
    }
    const cluster::Expectation expected = m_options.expectation();
    const cluster::Judgement judgement =
        cluster::judge(cluster::read_evidence(m_arguments), expected);
    report_judgement(judgement, report.result.emplace<ClusterResult>(), report);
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
