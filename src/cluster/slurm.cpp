#include <fmt/core.h>

#include "cluster/writers.hpp"
#include "model/image_reference.hpp"

namespace stackpin::cluster {
namespace {

constexpr const char* script = R"(#!/bin/bash
#SBATCH --job-name={name}
#SBATCH --output={name}-%j.log
#SBATCH --nodes={nodes}
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time={minutes}
{gpus}
# Submit this from a folder that every node shares. Then: stackpin cluster judge {name}-ID.log
set -euo pipefail

main() {{
  folder=$(mktemp -d "$PWD/.stackpin-XXXXXX")
  trap 'rm -rf "$folder"' EXIT
  mkdir "$folder/stackpin_cluster"
  write_tests "$folder/stackpin_cluster"
  hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
  # A node's name in Slurm need not be one that resolves.
  address=$(sinfo --noheader --all --Node --nodes="${{hosts%%$'\n'*}}" --format=%o) || true
  address=${{address:-$hosts}}
{prepare}  # One task a node, which starts a process for each GPU.
  srun --label --cpu-bind=none --kill-on-bad-exit=0 --cpus-per-task="$SLURM_CPUS_ON_NODE" \
    {command} \
    --coordinator="${{address%%$'\n'*}}"
}}

write_tests() {{
{files}}}

main
)";

std::string quote(const std::string& word) {
  return is_word(word, "-_./=:@") ? word : "'" + replace_all(word, "'", R"('\'')") + "'";
}

/// Neither runtime may take a file's name for an option or for an image in a registry.
std::string file_argument(const std::string& path) {
  return quote(path.starts_with('/') || path.starts_with("./") ? path : "./" + path);
}

/// enroot puts # after the registry. Before version 4 it reads @ as the end of a user's name, but
/// every version takes a digest in the place of the tag.
std::string pyxis_image(const std::string& image) {
  if (is_image_file(image)) {
    return file_argument(image);
  }
  const ImageReference reference = ImageReference::parse(image);
  const std::string& version = reference.digest.empty() ? reference.tag : reference.digest;
  const std::string rest = reference.repository + (version.empty() ? "" : ":" + version);
  return quote(reference.is_on_docker_hub() ? rest : reference.registry + "#" + rest);
}

}  // namespace

std::string format_slurm_script(const Job& job) {
  const std::string mount = fmt::format(R"("$folder/stackpin_cluster:{}:ro")", package_path);
  std::string prepare;
  Strings lines;
  if (job.runtime == "pyxis") {
    lines = {"--container-image=" + pyxis_image(job.image), "--container-mounts=" + mount,
             "--no-container-mount-home"};
    if (job.gpus() > 0) {
      prepare =
          "  # Without these, enroot gives no GPU to an image that does not set them itself.\n"
          "  export NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility\n";
    }
  } else {
    std::string image = file_argument(job.image);
    if (!is_image_file(job.image)) {
      image = R"("$folder/image.sif")";
      prepare = fmt::format("  apptainer pull {} {}\n", image, quote("docker://" + job.image));
    }
    lines = {fmt::format("apptainer exec {}--no-home --no-eval", job.gpus() > 0 ? "--nv " : ""),
             "--bind " + mount, image};
  }
  // Set inside the container, where the image's own values cannot override them.
  if (!job.variables.empty()) {
    lines.emplace_back("env");
  }
  for (const auto& [name, value] : job.variables) {
    lines.push_back(quote(fmt::format("{}={}", name, value)));
  }
  for (const std::string& word : job.node_command("SLURM_PROCID")) {
    lines.push_back(quote(word));
  }
  std::string files;
  for (const auto& [name, source] : package_files()) {
    files += fmt::format("  cat >\"$1/{}\" <<'END_OF_FILE'\n{}END_OF_FILE\n", name, source);
  }
  // The time also covers the import of the image.
  return fmt::format(
      fmt::runtime(script), fmt::arg("name", job.name), fmt::arg("nodes", job.nodes()),
      fmt::arg("minutes", (job.timeout_seconds / 60) + 20),
      fmt::arg("gpus",
               job.gpus() > 0 ? fmt::format("#SBATCH --gpus-per-node={}\n", job.gpus()) : ""),
      fmt::arg("prepare", prepare), fmt::arg("command", join(lines, " \\\n    ")),
      fmt::arg("files", files));
}

}  // namespace stackpin::cluster
