#include "cluster/submission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "cluster/pods.hpp"
#include "cluster/writers.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "util/parallel.hpp"

namespace stackpin::cluster {
namespace {

// Longer than the 30 s for which the pods of an earlier run may still hold the GPUs.
constexpr std::chrono::seconds patience_with_scheduler(45);

const char* main_kind(JobKind kind) {
  if (kind == JobKind::mpijob) {
    return "mpijobs.kubeflow.org";
  }
  return kind == JobKind::probe ? "daemonsets.apps" : "jobs.batch";
}

}  // namespace

Submission::Submission(Job job, Kubectl kubectl, bool keep)
    : m_job(std::move(job)), m_kubectl(std::move(kubectl)), m_keep(keep) {}

Submission::~Submission() {
  if (!m_may_exist) {
    return;
  }
  try {
    const Strings removal = {"delete",
                             fmt::format("{},{}configmaps", main_kind(m_job.kind),
                                         m_job.kind == JobKind::job ? "services," : ""),
                             selector(), "--wait=false"};
    if (m_keep || !m_kubectl.attempt({.arguments = removal, .is_cleanup = true}).ok()) {
      warn(fmt::format("{} is still in the cluster; remove it with: {}", m_job.name,
                       join(m_kubectl.command_line(removal), " ")));
    }
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

std::string Submission::selector() const {
  return fmt::format("--selector={}={}", run_label, m_job.run_id);
}

void Submission::create() {
  const auto submit = [&](const char* dry_run) {
    const ProcessResult result =
        m_kubectl.attempt({.arguments = {"create", "--filename=-", dry_run},
                           .feed = feed_text(format_manifests(m_job))});
    if (!result.ok()) {
      throw Error(Exit::undetermined, "kubectl could not create the job:\n" + result.err,
                  contains(result.err, "no matches for kind")
                      ? "install Kubeflow's MPI operator, or use the kind `job`, which needs none"
                      : "check the cluster, the namespace and your rights there");
    }
  };
  // kubectl goes on after a refusal, which would leave part of a job.
  submit("--dry-run=server");
  if (m_job.kind == JobKind::probe) {
    list_nodes();
  }
  m_may_exist = true;
  submit("--dry-run=none");
  say("submitted " + m_job.name);
}

void Submission::list_nodes() {
  Strings labels;
  for (const auto& [key, value] : selectors_of(m_job).get<Pairs>()) {
    labels.push_back(fmt::format("{}={}", key, value));
  }
  const ProcessResult result = m_kubectl.attempt(
      {.arguments = {"get", "nodes", "--selector=" + join(labels, ","), "--output=json"}});
  if (!result.ok()) {
    if (m_job.expected.nodes) {
      return;
    }
    throw Error(Exit::undetermined, "kubectl could not list the nodes to probe:\n" + result.err,
                "give --nodes N for the number that must report, or get the right to list nodes");
  }
  m_nodes = read_node_taints(result.out);
}

Strings Submission::nodes_left_out() const {
  Strings sentences;
  for (const auto& [name, taints] : m_nodes) {
    if (std::ranges::find(m_pods, name, &Pod::node) == m_pods.end()) {
      sentences.push_back(fmt::format("{} fits the selectors, and got no pod{}{}", name,
                                      taints.empty() ? "" : "; its taints are ",
                                      join(taints, ", ")));
    }
  }
  return sentences;
}

bool Submission::only_unschedulable_probes_remain() const {
  return m_job.kind == JobKind::probe && m_wanted > 0 && m_pods.size() >= m_wanted &&
         std::ranges::all_of(m_pods,
                             [](const Pod& pod) { return pod.is_done || pod.is_unschedulable; });
}

bool Submission::look() {
  const bool is_probe = m_job.kind == JobKind::probe;
  JobState state =
      read_job_state(m_kubectl.read({"get", fmt::format("{},pods", main_kind(m_job.kind)),
                                     selector(), "--output=json"}),
                     is_probe);
  m_pods = std::move(state.pods);
  if (!state.controller) {
    return true;
  }
  const Controller controller = *state.controller;
  m_wanted = m_job.kind == JobKind::job ? m_job.nodes() : 1;
  if (is_probe) {
    m_wanted = controller.wanted_pods;
    if (m_wanted == 0) {
      return controller.is_observed;
    }
  }
  const auto done =
      std::ranges::count_if(m_pods, [](const Pod& pod) { return pod.gives_result && pod.is_done; });
  const bool lost_a_worker = std::ranges::any_of(
      m_pods, [](const Pod& pod) { return !pod.gives_result && pod.has_failed; });
  return std::cmp_greater_equal(done, m_wanted) || lost_a_worker || controller.has_failed;
}

void Submission::wait(std::chrono::seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::string shown;
  const auto patience = std::min(patience_with_scheduler, limit / 20);
  auto hopeful_at = std::chrono::steady_clock::now();
  for (int looks = 1; !look() && std::chrono::steady_clock::now() < deadline; ++looks) {
    std::string progress = fmt::format("{}: {} started, {} done", count_of(m_pods.size(), "pod"),
                                       std::ranges::count(m_pods, true, &Pod::has_started),
                                       std::ranges::count(m_pods, true, &Pod::is_done));
    const auto waiting = std::ranges::find_if(
        m_pods, [](const Pod& pod) { return !pod.has_started && !pod.trouble.empty(); });
    progress += waiting == m_pods.end() ? "" : "; " + waiting->trouble;
    if (progress != shown) {
      say(shown = progress);
    }
    if (!only_unschedulable_probes_remain()) {
      hopeful_at = std::chrono::steady_clock::now();
    } else if (std::chrono::steady_clock::now() - hopeful_at > patience) {
      say("not waiting for the pods that cannot be scheduled");
      return;
    }
    pause_for(std::chrono::milliseconds(std::min(looks * 250, 5000)));
  }
}

std::string Submission::explain_no_start() const {
  Strings causes;
  for (const Pod& pod : m_pods) {
    if (!pod.has_started || pod.has_failed) {
      causes.push_back(
          fmt::format("{}: {}", pod.title(), pod.trouble.empty() ? "pending" : pod.trouble));
    }
  }
  if (!causes.empty()) {
    return last_lines(join(causes, "\n"), 6);
  }
  // A quota or a policy that refuses the pods shows only here.
  const ProcessResult events = m_kubectl.attempt(
      {.arguments = {"get", "events",
                     "--field-selector=type=Warning,involvedObject.name=" + m_job.name,
                     "--output=custom-columns=:message", "--no-headers"}});
  if (!trim(events.out).empty()) {
    return last_lines(events.out, 1);
  }
  if (const Strings left_out = nodes_left_out(); !left_out.empty()) {
    return last_lines(join(left_out, "\n"), 6);
  }
  return m_job.kind == JobKind::probe ? "no node fits its selectors and tolerations"
                                      : "its controller has not made the pods";
}

std::vector<Evidence> Submission::collect() const {
  std::vector<Evidence> logs;
  for (const Pod& pod : m_pods) {
    if (pod.gives_result && pod.has_started) {
      logs.push_back({pod.name + ".log"});
    }
  }
  // MPI's launcher starts before its workers, and proves nothing until they all have.
  const bool awaits_worker = std::ranges::any_of(
      m_pods, [](const Pod& pod) { return !pod.gives_result && !pod.has_started; });
  if (logs.empty() || awaits_worker) {
    throw Error(Exit::undetermined,
                fmt::format("{} did not start:\n{}", m_job.name, explain_no_start()),
                "check the image's name and that the nodes are free, or give a longer --wait");
  }
  parallel_for(logs.size(), 8, [&](std::size_t i) {
    try {
      logs[i].text = m_kubectl.read({"logs", fs::path(logs[i].name).stem(), "--container=test"});
    } catch (const Error& error) {
      // A node that has died is just what a run should report, with the others' logs.
      throw_if_interrupted();
      logs[i].text = error.what();
    }
  });
  return logs;
}

std::vector<Finding> Submission::findings() const {
  std::vector<Finding> found;
  for (const Pod& pod : m_pods) {
    std::string cause;
    if (pod.has_failed) {
      cause = "failed";
    } else if (!pod.has_started) {
      cause = "never started";
    } else if (pod.gives_result && !pod.is_done) {
      cause = "had not finished when the wait ended";
    }
    if (!cause.empty()) {
      found.push_back(
          {"pod-failed", Severity::error, "",
           fmt::format("pod {} {}{}{}", pod.title(), cause, pod.trouble.empty() ? "" : ": ",
                       pod.trouble),
           "--keep leaves the pods for `kubectl describe`, and --logs DIR saves their logs"});
    }
  }
  for (const std::string& sentence : nodes_left_out()) {
    found.push_back({"missing-node", Severity::error, "", sentence,
                     "mend the node, give --toleration KEY, or leave it out with --selector"});
  }
  return found;
}

}  // namespace stackpin::cluster
