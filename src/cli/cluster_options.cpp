#include "cli/cluster_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "store/cache_usage.hpp"

namespace stackpin {
namespace {

struct Entry {
  const char* name;
  const char* value;
  const char* help;
  /// The actions and the kinds of job that take it.
  const char* actions;
  const char* kinds;
  bool repeats = false;
};

constexpr const char* any_action = "write run judge";
constexpr const char* making = "write run";
constexpr const char* any_kind = "job mpijob probe gate slurm";
constexpr const char* collectives = "job mpijob slurm";
constexpr const char* kubernetes = "job mpijob probe gate";

constexpr std::array<Entry, 24> entries = {{
    {"--instance", "TYPE", "An instance type, which gives the GPUs and EFA devices", any_action,
     any_kind},
    {"--nodes", "N", "How many nodes (default for a job: 2)", any_action, "job mpijob slurm probe"},
    {"--gpus", "N", "GPUs on each node", any_action, any_kind},
    {"--efa", "N", "EFA devices on each node", any_action, any_kind},
    {"--transport", "T", "What must carry the data: auto, efa, infiniband, nvlink or any",
     any_action, collectives},
    {"--min-bandwidth", "GB/S", "The floor for bus bandwidth at the largest size", any_action,
     collectives},
    {"--framework", "F", "torch, jax, or auto for the first of them in the image", making,
     collectives},
    {"--cpu-ranks", "N", "Use no GPU, and run this many processes on each node", making,
     collectives},
    {"--max-size", "SIZE", "The largest message (default: 2GiB; on the CPU, 8MiB)", making,
     collectives},
    {"--timeout", "SECONDS", "The limit for a node, from its start (default: 900)", making,
     "job mpijob slurm probe"},
    {"--stall-timeout", "SECONDS", "The limit for one size of the sweep (default: 120)", making,
     collectives},
    {"--name", "NAME", "The job's name", making, any_kind},
    {"--env", "NAME=VALUE", "A variable for the job", making, any_kind, true},
    {"--namespace", "NAME", "The Kubernetes namespace", making, kubernetes},
    {"--selector", "KEY=VALUE", "A label that the nodes must have", making, kubernetes, true},
    {"--toleration", "KEY", "A taint to tolerate", making, kubernetes, true},
    {"--resource", "NAME=AMOUNT", "Another resource for each node's pod", making, kubernetes, true},
    {"--pull-secret", "NAME", "A secret for the image's registry", making, kubernetes, true},
    {"--runtime", "R", "For slurm: pyxis (the default) or apptainer", "write", "slurm"},
    {"--output", "FILE", "For write: a file, in place of standard output", "write", any_kind},
    {"--kubeconfig", "FILE", "For run: passed to kubectl", "run", kubernetes},
    {"--context", "NAME", "For run: passed to kubectl", "run", kubernetes},
    {"--wait", "SECONDS", "For run: the whole wait (default: --timeout and 900 more)", "run",
     kubernetes},
    {"--logs", "DIR", "For run: save the pods' logs here", "run", kubernetes},
}};

Error unused(const std::string& option, const Strings& uses) {
  return {Exit::bad_input,
          fmt::format("{} does not apply to `cluster {}`", option, join(uses, " ")),
          "leave it out"};
}

double parse_bandwidth(const std::string& text) {
  double value = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || !std::isfinite(value) || value < 0) {
    throw Error(Exit::bad_input, fmt::format("--min-bandwidth: '{}' is not a number", text),
                "give GB/s, such as 300, or 0 for no floor");
  }
  return value;
}

std::uint64_t parse_message_size(const std::string& text) {
  try {
    return parse_size(text);
  } catch (const Error& error) {
    throw Error(Exit::bad_input, error.what(), "give a number and a unit, such as 512MiB")
        .at("--max-size");
  }
}

}  // namespace

void ClusterOptions::declare(Options& options) {
  for (const Entry& entry : entries) {
    const std::string name = entry.name;
    if (entry.repeats) {
      options.repeatable(name, entry.value, m_repeated[name], entry.help);
    } else {
      options.option(name == "--output" ? "-o," + name : name, entry.value, m_single[name],
                     entry.help);
    }
  }
  options.flag("--keep", m_keep, "For run: leave the job in the cluster");
}

void ClusterOptions::refuse_unused(const Strings& uses) const {
  for (const Entry& entry : entries) {
    const Strings takers = split_words(fmt::format("{} {}", entry.actions, entry.kinds));
    const bool is_given =
        entry.repeats ? !m_repeated.at(entry.name).empty() : text(entry.name).has_value();
    if (is_given && !std::ranges::all_of(uses, [&](const std::string& use) {
          return std::ranges::count(takers, use) > 0;
        })) {
      throw unused(entry.name, uses);
    }
  }
  if (m_keep && uses[0] != "run") {
    throw unused("--keep", uses);
  }
  if (text("--nodes") && uses == Strings{"write", "probe"}) {
    throw unused("--nodes", uses);
  }
}

std::optional<std::string> ClusterOptions::text(const std::string& name) const {
  const std::optional<std::string>& value = m_single.at(name);
  // An unset variable in a script must not choose another cluster, or drop a requirement.
  if (value && value->empty()) {
    throw Error(Exit::bad_input, name + " is empty", "give it a value, or leave it out");
  }
  return value;
}

std::optional<std::size_t> ClusterOptions::number(const std::string& name,
                                                  std::size_t least) const {
  const std::optional<std::string> given = text(name);
  if (!given) {
    return std::nullopt;
  }
  const auto value = parse_unsigned(*given);
  if (!value || *value < least || *value > 1'000'000) {
    throw Error(Exit::bad_input,
                fmt::format("{}: '{}' is not a number from {} to 1000000", name, *given, least),
                "see `stackpin cluster --help`");
  }
  return value;
}

cluster::Pairs ClusterOptions::pairs(const std::string& name) const {
  cluster::Pairs found;
  for (const std::string& pair : m_repeated.at(name)) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) {
      throw Error(Exit::bad_input, fmt::format("{}: '{}' has no value", name, pair),
                  "write it as NAME=VALUE");
    }
    found[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return found;
}

cluster::Expectation ClusterOptions::expectation() const {
  cluster::Expectation expected = {.instance = text("--instance").value_or(""),
                                   .nodes = number("--nodes"),
                                   .gpus = number("--gpus"),
                                   .efa_devices = number("--efa", 0),
                                   .transport = text("--transport")};
  if (const auto floor = text("--min-bandwidth")) {
    expected.min_bandwidth = parse_bandwidth(*floor);
  }
  expected.complete();
  return expected;
}

cluster::Job ClusterOptions::job(cluster::JobKind kind, const std::string& image) const {
  cluster::Job job = {.kind = kind,
                      .image = image,
                      .expected = expectation(),
                      .cpu_ranks = number("--cpu-ranks").value_or(0),
                      .variables = pairs("--env"),
                      .kubernetes_namespace = text("--namespace").value_or(""),
                      .selectors = pairs("--selector"),
                      .tolerations = m_repeated.at("--toleration"),
                      .resources = pairs("--resource"),
                      .pull_secrets = m_repeated.at("--pull-secret")};
  job.framework = text("--framework").value_or(job.framework);
  job.runtime = text("--runtime").value_or(job.runtime);
  job.timeout_seconds = number("--timeout").value_or(job.timeout_seconds);
  job.stall_seconds = number("--stall-timeout").value_or(job.stall_seconds);
  if (const auto size = text("--max-size")) {
    job.max_bytes = parse_message_size(*size);
  }
  return job;
}

cluster::Kubectl ClusterOptions::kubectl() const {
  return {text("--kubeconfig").value_or(""), text("--context").value_or(""),
          text("--namespace").value_or("")};
}

}  // namespace stackpin
