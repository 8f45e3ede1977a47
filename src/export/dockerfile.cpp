#include "export/dockerfile.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "archive/generated.hpp"
#include "export/python_locks.hpp"
#include "formats/lock_format.hpp"
#include "layers/copied_files.hpp"
#include "layers/copy_layer.hpp"
#include "layers/environment.hpp"
#include "model/base_reference.hpp"
#include "model/image_reference.hpp"
#include "model/paths.hpp"
#include "oci/folders.hpp"
#include "python/indexes.hpp"
#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/temporary.hpp"

// A value that goes into these files unquoted was checked when the stack or lock was read, and
// holds no space, quote or character that a shell or a Dockerfile would act on.

namespace stackpin {
namespace {

constexpr const char* lock_copy = "stackpin-lock.json";
constexpr const char* cluster_archive = "stackpin-cluster.tar.gz";

std::string header(const Stack& stack) {
  return fmt::format("{} from the lock of {}. Edit the stack file, not this.\n", generated_mark,
                     stack.name);
}

/// Text of one line that the builder takes as it is.
std::string dockerfile_string(const std::string& text) {
  // Two dashes would start a flag of the instruction.
  if (is_word(text, "/._-:,") && !text.starts_with("--")) {
    return text;
  }
  return '"' + replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "$", "\\$") +
         '"';
}

std::string json_list(const Strings& words) {
  return nlohmann::json(words).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string base_argument(const Lock& lock) {
  const Stack& stack = lock.stack;
  const BaseReference base = BaseReference::parse(stack.base);
  const std::string comment =
      lock.uses_conda_python() ? fmt::format("# Any {} image with glibc {} or later.\n",
                                             stack.platform.name, lock.glibc.str())
                               : fmt::format("# Any {} image with Python {} and its venv module.\n",
                                             stack.platform.name, stack.python.str());
  if (base.kind == BaseReference::Kind::archive) {
    return fmt::format(
        "{}# The stack's own is an archive: load it, and give its name here.\n"
        "ARG BASE=localhost/{}-base",
        comment, stack.name);
  }
  if (base.kind == BaseReference::Kind::bootstrap) {
    return comment + (lock.uses_conda_python() ? fmt::format("ARG BASE=debian:{}-slim", base.name)
                                               : fmt::format("ARG BASE=python:{}-slim-{}",
                                                             stack.python.str(), base.name));
  }
  ImageReference image = ImageReference::parse(base.name);
  image.digest = lock.base && !lock.base->digest.empty() ? lock.base->digest : image.digest;
  return comment + "ARG BASE=" + image.str();
}

std::string_view conda_argument(const Lock& lock) {
  return lock.conda.empty() ? ""
                            : "# Any image with micromamba 2.9 or later.\nARG "
                              "MICROMAMBA=mambaorg/micromamba:2.9.0\n";
}

std::string conda_stage(const Lock& lock) {
  if (lock.conda.empty()) {
    return "";
  }
  return fmt::format(R"(FROM --platform=${{PLATFORM}} ${{MICROMAMBA}} AS conda
USER root
COPY conda-specs.txt conda-files.txt cond[a] /stack/
# The solver only finds the pinned files, so it need not mind this machine.
RUN set -eu; \
    cd /stack; \
    if ls *.conda >/dev/null 2>&1; then \
      sha256sum --check --quiet conda-files.txt; \
      {{ echo @EXPLICIT; sed -n 's|^[0-9a-f]*  |/stack/|p' conda-files.txt; }} >conda-specs.txt; \
    fi; \
    CONDA_OVERRIDE_GLIBC={glibc} CONDA_OVERRIDE_CUDA=99 \
      micromamba create --yes --prefix {prefix} --override-channels --channel conda-forge \
      --no-deps --skip-run-link-scripts --file conda-specs.txt; \
    rm -rf {prefix}/conda-meta

)",
                     fmt::arg("glibc", lock.glibc.str()), fmt::arg("prefix", paths::conda));
}

bool pins_debian_files(const Lock& lock) {
  return !with_files(lock.system).empty();
}

/// A line for each file, which ends with its dependencies. A base with a Python of its own does
/// without Debian's, so only what the stack's packages need is always installed.
std::string debian_listing(const Lock& lock) {
  const Strings wanted = lock.wanted_system();
  const std::set<std::string> needed = closure_of(lock.system, {wanted.begin(), wanted.end()});
  std::string text = header(lock.stack);
  for (const auto& [name, package] : with_files(lock.system)) {
    text += fmt::format("{} {} {} {} {} {}", name, package.version,
                        lock.base || needed.contains(name) ? "always" : "if-installed",
                        package.sha256, package.snapshot, package.file);
    for (const std::string& need : package.depends) {
      text += " " + need;
    }
    text += '\n';
  }
  return text;
}

std::string system_step(const Lock& lock) {
  const Strings packages = lock.wanted_system();
  if (pins_debian_files(lock)) {
    const Distribution distribution = lock.distribution();
    return fmt::format(
        R"(# An archive of the files that the mirror has dropped. The default is apt's own.
ARG STACKPIN_DEBIAN_SNAPSHOT
# With 1, a file that neither has is an error.
ARG FROZEN
COPY debian-packages.sh debian-packages.txt /stack/
RUN sh /stack/debian-packages.sh {} && rm -rf /stack
)",
        trim(fmt::format("{}-{} {}", distribution.id, distribution.version, join(packages, " "))));
  }
  if (packages.empty()) {
    return "";
  }
  return fmt::format(R"(# A base that has these already needs no network.
RUN set -eu; \
    packages="{}"; \
    if ! dpkg --status $packages >/dev/null 2>&1; then \
      apt-get update; \
      DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $packages; \
      rm -rf /var/lib/apt/lists/*; \
    fi
)",
                     join(packages, " "));
}

std::string environment_step(const Lock& lock) {
  Strings assignments;
  std::string declarations;
  for (const ImageVariable& variable : image_variables(lock)) {
    // An empty entry in a search path would mean the current folder.
    const std::string inherited = fmt::format("${{{0}:+:${0}}}", variable.name);
    assignments.push_back(variable.name + "=" + dockerfile_string(variable.value) +
                          (variable.prepends ? inherited : ""));
    // BuildKit warns of a variable that the base may not set, unless it is declared.
    if (variable.prepends && variable.name != "PATH") {
      declarations += fmt::format("ARG {}\n", variable.name);
    }
  }
  return assignments.empty() ? "" : declarations + "ENV " + join(assignments, " \\\n    ");
}

std::string copy_archive(std::size_t index) {
  return fmt::format("stackpin-copy-{}.tar.gz", index + 1);
}

/// The base's USER, where that is not root.
std::string user_of_base(const Lock& lock) {
  const std::string user = lock.base ? lock.base->user : "";
  return user == "root" || user == "0" ? "" : user;
}

std::string python_command(const Lock& lock) {
  if (lock.uses_conda_python()) {
    return ImagePython::of(lock).program;
  }
  // By its name, so that another BASE may keep it elsewhere.
  const std::string folder = fs::path(lock.base ? lock.base->python : "").parent_path();
  return (folder.empty() ? "" : fmt::format("PATH={}:$PATH ", folder)) + "python" +
         lock.stack.python.str();
}

std::string settings_steps(const Lock& lock) {
  const Stack& stack = lock.stack;
  const ImageSettings& image = stack.image;
  std::string text = stack.fabric || stack.mpi ? fmt::format("ADD {} /\n", cluster_archive) : "";
  for (std::size_t i = 0; i < stack.copies.size(); ++i) {
    text += fmt::format("ADD {} /\n", copy_archive(i));
  }
  std::map<std::string, std::string> labels = image.labels;
  labels.emplace("org.opencontainers.image.title", stack.name);
  for (const auto& [name, value] : labels) {
    text += fmt::format("LABEL {}={}\n", dockerfile_string(name), dockerfile_string(value));
  }
  text += image.workdir ? fmt::format("WORKDIR {}\n", dockerfile_string(*image.workdir)) : "";
  const std::string user = image.user.value_or(user_of_base(lock));
  text += user.empty() ? "" : fmt::format("USER {}\n", dockerfile_string(user));
  text += image.entrypoint ? fmt::format("ENTRYPOINT {}\n", json_list(*image.entrypoint)) : "";
  const auto command = default_command(
      image, (lock.base && lock.base->has_entrypoint) || lock.parent_environment() != nullptr);
  return text + (command ? fmt::format("CMD {}\n", json_list(*command)) : "");
}

/// The steps from the base to an image with the lock's wheels.
std::string install_steps(const Lock& lock) {
  const ImageEnvironment* inherited = lock.parent_environment();
  const bool has_sources = std::ranges::any_of(
      lock.packages, [](const LockedPackage& p) { return p.source.has_value(); });
  const std::string install = fmt::format(
      R"(# The brackets make the folder optional.
COPY requirements.txt wheel[s] /stack/
{sources_copy}RUN set -eu; \
    if ls /stack/*.whl >/dev/null 2>&1; then \
      export PIP_NO_INDEX=1 PIP_FIND_LINKS=/stack; \
    fi; \
    {python} -m pip install --no-cache-dir --disable-pip-version-check{compile} \
      --no-deps --only-binary :all: --require-hashes --requirement /stack/requirements.txt
)",
      fmt::arg("sources_copy", has_sources ? "COPY built /stack/built\n" : ""),
      fmt::arg("python", inherited != nullptr ? "PIP_BREAK_SYSTEM_PACKAGES=1 " + inherited->python
                                              : paths::python),
      fmt::arg("compile", lock.stack.bytecode ? "" : " --no-compile"));
  const char* arguments =
      "USER root\nARG PIP_INDEX_URL\nARG PIP_EXTRA_INDEX_URL\nARG PIP_TRUSTED_HOST\n";
  if (inherited != nullptr) {
    return fmt::format("# Into the parent's own environment.\n{}{}RUN rm -rf /stack\n", arguments,
                       install);
  }
  return fmt::format(
      "FROM base AS install\n{0}RUN rm -rf {1} && {2} -m venv {1}\n{3}\nFROM base\n{4}COPY "
      "--from=install {1} {1}\n",
      arguments, paths::venv, python_command(lock), install,
      lock.base && lock.base->has_environment ? "RUN rm -rf " + paths::venv + "\n" : "");
}

std::string dockerfile(const Lock& lock) {
  const Stack& stack = lock.stack;
  return fmt::format(
      R"({header}#
# This installs from your package index or, if a folder named wheels is beside
# it, from that alone. `stackpin dockerfile --wheels` fills that folder.

# The pins are for this platform alone.
ARG PLATFORM={platform}
{base}
{conda_argument}
{conda_stage}FROM --platform=${{PLATFORM}} ${{BASE}} AS base
{as_root}{system}{conda_copy}
{install}COPY {lock_copy} {lock_path}
{environment}
{settings})",
      fmt::arg("header", header(stack)), fmt::arg("platform", stack.platform.name),
      fmt::arg("install", install_steps(lock)),
      fmt::arg("as_root", user_of_base(lock).empty() ? "" : "USER root\n"),
      fmt::arg("base", base_argument(lock)), fmt::arg("conda_argument", conda_argument(lock)),
      fmt::arg("conda_stage", conda_stage(lock)),
      fmt::arg("conda_copy",
               lock.conda.empty() ? "" : fmt::format("COPY --from=conda {0} {0}\n", paths::conda)),
      fmt::arg("system", system_step(lock)), fmt::arg("lock_copy", lock_copy),
      fmt::arg("lock_path", lock_path_in_image), fmt::arg("environment", environment_step(lock)),
      fmt::arg("settings", settings_steps(lock)));
}

std::string hashed_requirements(const Lock& lock) {
  std::string text = header(lock.stack);
  for (const std::string& index : lock.stack.all_indexes()) {
    text += pip_option_for(index) + "\n";
  }
  for (const LockedPackage& package : lock.packages) {
    text += package.source ? "/stack/built/" + package.file
                           : exact_pin(package, !lock.stack.all_indexes().empty());
    text += fmt::format(" \\\n    --hash=sha256:{}\n", package.sha256);
  }
  return text;
}

std::map<fs::path, std::string> context_files(Lock lock, const Cache& cache) {
  lock.stack = with_copies_label(lock.stack, {}, cache);
  std::map<fs::path, std::string> files = {{"Dockerfile", dockerfile(lock)},
                                           {"requirements.txt", hashed_requirements(lock)}};
  if (pins_debian_files(lock)) {
    files["debian-packages.txt"] = debian_listing(lock);
    files["debian-packages.sh"] =
        header(lock.stack) + std::string(embedded_file("src/export/data/debian-packages.sh"));
  }
  for (const CondaPackage& package : lock.conda) {
    files.try_emplace("conda-specs.txt", header(lock.stack)).first->second += fmt::format(
        "{}=={}={}[sha256={}]\n", package.name, package.version, package.build, package.sha256);
    files.try_emplace("conda-files.txt", header(lock.stack)).first->second +=
        fmt::format("{}  {}\n", package.sha256, package.file);
  }
  return files;
}

void put_from_cache(const fs::path& cached, const fs::path& destination) {
  make_folders(destination.parent_path());
  if (!is_sound_copy(cached, destination)) {
    copy_from_cache(cached, destination, destination.filename());
  }
}

}  // namespace

void write_build_context(const Lock& lock, const std::optional<Layer>& cluster_layer,
                         const Cache& cache, const fs::path& folder) {
  const std::map<fs::path, std::string> files = context_files(lock, cache);
  for (const auto& [name, content] : files) {
    if (fs::exists(folder / name) && !is_marked_as_generated(folder / name)) {
      throw Error(Exit::bad_input,
                  (folder / name).string() + " exists, and stackpin did not write it",
                  "choose another folder with -o, or move that file away");
    }
  }
  const std::vector<Layer> copies = build_copy_layers(lock.stack, folders_of(lock), {}, cache);
  for (std::size_t i = 0; i < copies.size(); ++i) {
    put_from_cache(cache.blob(copies[i].digest), folder / copy_archive(i));
  }
  if (cluster_layer) {
    put_from_cache(cache.blob(cluster_layer->digest), folder / cluster_archive);
  }
  for (const LockedPackage& package : lock.packages) {
    if (package.source) {
      put_from_cache(cache.wheel(package.sha256), folder / "built" / package.file);
    }
  }
  make_folders(folder);
  for (const auto& [name, content] : files) {
    write_file(folder / name, content);
  }
  write_file(folder / lock_copy, format_lock_file(lock));
}

void add_wheels_to_context(const Lock& lock, const Cache& cache, const fs::path& folder) {
  make_folders(folder / "wheels");
  for (const LockedPackage& package : lock.packages) {
    put_from_cache(cache.wheel(package.sha256), folder / "wheels" / package.file);
  }
  for (const CondaPackage& package : lock.conda) {
    put_from_cache(cache.wheel(package.sha256), folder / "conda" / package.file);
  }
}

}  // namespace stackpin
