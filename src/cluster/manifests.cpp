#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cluster/pods.hpp"
#include "cluster/writers.hpp"
#include "cluster/yaml.hpp"
#include "model/paths.hpp"

namespace stackpin::cluster {
namespace {

using Json = OrderedJson;

Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// For new nodes, and for pulling the image.
constexpr std::size_t seconds_to_start = 3600;

/// Ends a job some of whose pods never start. It is late, since it also deletes the logs.
std::size_t deadline_of(const Job& job) {
  return job.timeout_seconds + seconds_to_start;
}

std::string indexed_job(const Job& job) {
  Json service = new_object(job, "v1", "Service", job.name);
  service["spec"] = {
      {"clusterIP", "None"}, {"publishNotReadyAddresses", true}, {"selector", labels_of(job)}};

  const Strings command = job.node_command("JOB_COMPLETION_INDEX") +
                          Strings{fmt::format("--coordinator={0}-0.{0}", job.name)};
  Json pod = pod_template(job, gpu_container(job, "test", command));
  pod["spec"]["restartPolicy"] = "Never";
  pod["spec"]["subdomain"] = job.name;
  spread_out(pod);

  Json object = new_object(job, "batch/v1", "Job", job.name);
  object["spec"] = {{"completionMode", "Indexed"},
                    {"completions", job.nodes()},
                    {"parallelism", job.nodes()},
                    // With backoffLimit, one failure would delete the other pods and their logs.
                    {"backoffLimitPerIndex", 0},
                    {"activeDeadlineSeconds", deadline_of(job)},
                    {"template", pod}};
  return format_yaml(object) + format_yaml(service) + format_yaml(package_object(job));
}

Strings mpi_step(const char* step) {
  return {"python3", package_path, "mpi", step};
}

Json mpi_replicas(std::size_t count, Json pod) {
  // The operator mounts the keys for root.
  pod["spec"]["securityContext"] = {{"runAsUser", 0}};
  return {{"replicas", count}, {"restartPolicy", "Never"}, {"template", pod}};
}

Json mpi_launcher(const Job& job) {
  // mpirun starts one process a node, which starts one for each GPU.
  const Strings mpirun = {
      "mpirun", "--allow-run-as-root", "--tag-output", "--hostfile", "/etc/mpi/hostfile", "-np",
      std::to_string(job.nodes()), "--map-by", "ppr:1:node", "--bind-to", "none", "-x", "PATH",
      // Each job has new keys, and the folder that holds them cannot be written.
      "--mca", "plm_rsh_args",
      "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o ConnectionAttempts=10"};
  const Strings command = mpi_step("launch") + Strings{std::to_string(seconds_to_start)} + mpirun +
                          mpi_step("enter") + job.node_command("OMPI_COMM_WORLD_RANK") +
                          Strings{fmt::format("--coordinator={0}-worker-0.{0}", job.name)};
  Json container = plain_container(job, "test", command);
  // The operator sets this only under its name in Open MPI 4.
  container["env"].push_back({{"name", "PRTE_MCA_prte_keep_fqdn_hostnames"}, {"value", "true"}});
  return mpi_replicas(1, pod_template(job, container));
}

Json mpi_workers(const Job& job) {
  // The folder of a mounted Secret is open to all, which sshd's strict modes refuse.
  const Strings sshd = {"/usr/sbin/sshd",
                        "-De",
                        "-o",
                        "HostKey=/root/.ssh/id_rsa",
                        "-o",
                        "StrictModes=no",
                        "-o",
                        "PasswordAuthentication=no"};
  Json container = gpu_container(job, "sshd", mpi_step("serve") + sshd);
  container["readinessProbe"] = {{"tcpSocket", {{"port", 22}}}, {"periodSeconds", 5}};
  Json pod = pod_template(job, container);
  spread_out(pod);
  return mpi_replicas(job.nodes(), pod);
}

std::string mpi_job(const Job& job) {
  Json object = new_object(job, "kubeflow.org/v2beta1", "MPIJob", job.name);
  object["spec"] = {
      {"slotsPerWorker", std::max(job.gpus(), job.cpu_ranks)},
      {"mpiImplementation", "OpenMPI"},
      // The deadline is the launcher's alone, so it must exist even if a worker never starts.
      {"launcherCreationPolicy", "AtStartup"},
      {"runPolicy",
       {{"cleanPodPolicy", "Running"},
        {"backoffLimit", 0},
        {"activeDeadlineSeconds", deadline_of(job)}}},
      {"mpiReplicaSpecs", {{"Launcher", mpi_launcher(job)}, {"Worker", mpi_workers(job)}}}};
  return format_yaml(object) + format_yaml(package_object(job));
}

/// Only a DaemonSet reaches every node without a list of them.
std::string probe_job(const Job& job) {
  const std::string state = "/stackpin/state";
  const auto exists = [&](const char* file) {
    return Json{{"exec", {{"command", Strings{"test", "-e", state + file}}}}, {"periodSeconds", 2}};
  };
  Json container =
      gpu_container(job, "test", {"python3", package_path, "probe", state, paths::probe, "--json"});
  container["volumeMounts"].push_back({{"name", "state"}, {"mountPath", state}});
  container["startupProbe"] = exists("/done");
  container["startupProbe"]["failureThreshold"] = (job.timeout_seconds + 1) / 2;
  container["readinessProbe"] = exists("/passed");
  Json pod = pod_template(job, container);
  pod["spec"]["volumes"].push_back({{"name", "state"}, {"emptyDir", Json::object()}});

  Json object = new_object(job, "apps/v1", "DaemonSet", job.name);
  object["spec"] = {{"selector", {{"matchLabels", labels_of(job)}}}, {"template", pod}};
  return format_yaml(object) + format_yaml(package_object(job));
}

/// An init container hands its GPUs on to the container after it, so the same ones are probed.
std::string gated_pod(const Job& job) {
  Json gate = gpu_container(job, "stackpin-gate", {paths::probe});
  gate["terminationMessagePolicy"] = "FallbackToLogsOnError";
  Json object = new_object(job, "v1", "Pod", job.name);
  object["spec"] = {{"restartPolicy", "Never"}, {"initContainers", Json::array({gate})}};
  object["spec"].update(pod_spec(job, gpu_container(job, "train", job.command)));
  return format_yaml(object);
}

}  // namespace

std::string format_manifests(const Job& job) {
  switch (job.kind) {
    case JobKind::mpijob:
      return mpi_job(job);
    case JobKind::probe:
      return probe_job(job);
    case JobKind::gate:
      return gated_pod(job);
    default:
      return indexed_job(job);
  }
}

}  // namespace stackpin::cluster
