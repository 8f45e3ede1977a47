#include "cluster/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/image_reference.hpp"
#include "util/characters.hpp"
#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/spelling.hpp"

namespace stackpin::cluster {
namespace {

constexpr std::uint64_t mebibyte = 1U << 20U;
// A host's name has 63 characters, and the MPI operator adds "-worker-" and a number.
constexpr std::size_t longest_name = 48;
void require(bool holds, const std::string& message, const std::string& hint) {
  if (!holds) {
    throw Error(Exit::bad_input, message, hint);
  }
}

void require_one_of(const std::string& text, const char* noun, const Strings& choices) {
  require(std::ranges::find(choices, text) != choices.end(),
          fmt::format("unknown {} '{}'", noun, text), suggest(text, choices));
}

bool is_label(std::string_view text, std::string_view punctuation, std::size_t longest = 63) {
  return is_word(text, punctuation) && text.size() <= longest && is_alphanumeric(text.front()) &&
         is_alphanumeric(text.back());
}

bool is_dns_name(std::string_view text, std::string_view punctuation, std::size_t longest) {
  return is_label(text, punctuation, longest) && lowercase(text) == text;
}

void require_key(const std::string& key, const char* option) {
  const Strings parts = split(key, '/');
  require(is_label(parts.back(), "-_.") &&
              (parts.size() == 1 || (parts.size() == 2 && is_dns_name(parts[0], "-.", 253))),
          fmt::format("{}: '{}' is not a Kubernetes key", option, key),
          "one looks like example.com/pool");
}

void require_label_value(const std::string& value, const char* option) {
  require(value.empty() || is_label(value, "-_."),
          fmt::format("{}: '{}' cannot be a label's value", option, value),
          "use at most 63 letters, digits, dashes, dots and underscores");
}

void require_text(const std::string& text, const std::string& what) {
  const auto is_control = [](unsigned char c) {
    return (c < ' ' && c != '\n' && c != '\t') || c == 0x7f;
  };
  require(is_utf8(text) && std::ranges::none_of(text, is_control),
          what + " holds a control character, or is not UTF-8", "use plain text");
}

void validate_names(const Job& job) {
  require(is_dns_name(job.name, "-", longest_name) && !is_digit(job.name.front()),
          fmt::format("--name: '{}' cannot name a job", job.name),
          fmt::format("use at most {} lower-case letters, digits and dashes, with a letter first",
                      longest_name));
  require(job.kubernetes_namespace.empty() || is_dns_name(job.kubernetes_namespace, "-", 63),
          fmt::format("--namespace: '{}' cannot name a namespace", job.kubernetes_namespace),
          "see `kubectl get namespaces`");
  if (job.kind == JobKind::slurm && is_image_file(job.image)) {
    require_text(job.image, "the image's path");
  } else {
    ImageReference::parse(job.image);
  }
  require_label_value(job.expected.instance, "--instance");
  for (const auto& [key, value] : job.selectors) {
    require_key(key, "--selector");
    require_label_value(value, "--selector");
  }
  for (const std::string& key : job.tolerations) {
    require_key(key, "--toleration");
  }
  for (const auto& [key, amount] : job.resources) {
    require_key(key, "--resource");
    require(is_word(amount, ".") && is_digit(amount.front()),
            fmt::format("--resource: '{}' is not an amount", amount), "write one as 4, or 64Gi");
  }
  for (const std::string& secret : job.pull_secrets) {
    require(is_dns_name(secret, "-.", 253),
            fmt::format("--pull-secret: '{}' cannot name a secret", secret),
            "see `kubectl get secrets`");
  }
  for (const auto& [name, value] : job.variables) {
    require(is_word(name, "_") && !is_digit(name.front()),
            fmt::format("--env: '{}' cannot name a variable", name),
            "use letters, digits and underscores");
    require_text(value, "--env " + name);
  }
  for (const std::string& word : job.command) {
    require_text(word, "the command");
  }
}

}  // namespace

JobKind parse_job_kind(const std::string& text) {
  const Strings names = {"job", "mpijob", "probe", "gate", "slurm"};
  require_one_of(text, "kind of job", names);
  return static_cast<JobKind>(std::ranges::find(names, text) - names.begin());
}

void Job::validate() const {
  validate_names(*this);
  require_one_of(framework, "framework", {"auto", "torch", "jax"});
  require_one_of(runtime, "runtime", {"pyxis", "apptainer"});
  require(gpus() > 0 || cpu_ranks > 0, "the number of GPUs on a node is not known",
          "give --instance TYPE or --gpus N");
  require(gpus() == 0 || cpu_ranks == 0, "--cpu-ranks cannot go with --instance or --gpus",
          "choose the nodes for a CPU run with --selector");
  if (kind == JobKind::probe || kind == JobKind::gate) {
    return;
  }
  const std::size_t ranks = nodes() * std::max(gpus(), cpu_ranks);
  require(ranks >= 2 && ranks <= most_ranks_of_job,
          fmt::format("the job would have {}", count_of(ranks, "rank")),
          fmt::format("the test takes from 2 to {}", most_ranks_of_job));
  require(!max_bytes || (*max_bytes >= 8 && *max_bytes <= 4096 * mebibyte),
          "--max-size is out of range", "give from 8 bytes to 4GiB");
  const std::string transport = expected.transport.value_or("auto");
  require(nodes() > 1 || transport == "auto" || transport == "any",
          fmt::format("one node sends nothing over {}", transport), "give --nodes 2 or more");
}

Strings Job::node_command(const std::string& node_variable) const {
  const std::uint64_t largest = max_bytes.value_or((gpus() > 0 ? 2048 : 8) * mebibyte);
  return {"python3",
          package_path,
          "node",
          "--node-variable=" + node_variable,
          fmt::format("--nodes={}", nodes()),
          fmt::format("--ranks-per-node={}", std::max(gpus(), cpu_ranks)),
          fmt::format("--device={}", gpus() > 0 ? "gpu" : "cpu"),
          "--framework=" + framework,
          fmt::format("--max-bytes={}", largest),
          "--transport=" + expected.transport_for(nodes()).value_or("auto"),
          fmt::format("--min-bandwidth={}", expected.floor_for(nodes(), largest).value_or(0)),
          fmt::format("--timeout={}", timeout_seconds),
          fmt::format("--stall-timeout={}", stall_seconds)};
}

Pairs package_files() {
  Pairs files;
  for (const auto& [name, source] : embedded_files_in("src/cluster/stackpin_cluster/")) {
    files[std::string(name)] = source;
  }
  return files;
}

bool is_image_file(std::string_view image) {
  return image.starts_with('/') || image.starts_with("./") || image.starts_with("../") ||
         image.ends_with(".sqsh") || image.ends_with(".sif");
}

}  // namespace stackpin::cluster
