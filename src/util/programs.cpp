#include "util/programs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "util/environment.hpp"

namespace stackpin {
namespace {

struct Program {
  std::string_view name;
  /// Completes "NAME, which ..., is not installed".
  std::string_view job;
  std::string_view debian_packages;
  /// For one that Debian lacks, or has in too old a version.
  std::string_view command;
  /// What else the user can do.
  std::string_view alternative;
};

constexpr std::string_view no_bytecode = "write bytecode = false";
constexpr std::string_view gives_logins = "gives a registry's login";

constexpr auto programs = std::to_array<Program>({
    {"cosign", "signs and checks records", "", "micromamba install -c conda-forge 'cosign>=3'",
     "leave out --key"},
    {"docker", "runs images", "docker.io"},
    {"docker-credential-ecr-login", gives_logins, "amazon-ecr-credential-helper"},
    {"docker-credential-pass", gives_logins, "golang-docker-credential-helpers"},
    {"docker-credential-secretservice", gives_logins, "golang-docker-credential-helpers"},
    {"git", "reads repositories", "git"},
    {"kubectl", "talks to the cluster", "kubernetes-client", "",
     "submit what `stackpin cluster write` gives by other means"},
    {"micromamba", "brings `conda` packages and a Python that the base lacks", "",
     "bash <(curl -L https://micro.mamba.pm/install.sh)",
     "set STACKPIN_MICROMAMBA to where version 2.9 or later is"},
    {"mmdebstrap", "makes a bootstrap: base", "mmdebstrap debian-archive-keyring uidmap", "",
     "use an image as the base"},
    {"podman", "runs images", "podman"},
    {"python3", "uv needs in any version", "python3"},
    {"qemu-aarch64", "runs an arm64 image's Python to compile bytecode", "qemu-user", "",
     no_bytecode},
    {"qemu-x86_64", "runs an amd64 image's Python to compile bytecode", "qemu-user", "",
     no_bytecode},
    {"uv", "finds the wheels", "", "pip install uv", "set STACKPIN_UV to where it is"},
});

Program describe(std::string_view name) {
  const auto* found = std::ranges::find(programs, name, &Program::name);
  return found != programs.end() ? *found : Program{};
}

}  // namespace

bool is_known_program(std::string_view name) {
  return !describe(name).name.empty();
}

std::string install_command(std::string_view name) {
  const Program program = describe(name);
  if (program.debian_packages.empty()) {
    return std::string(program.command);
  }
  const bool has_apt = access("/usr/bin/apt-get", X_OK) == 0;
  return fmt::format("{}apt-get install {}{}", geteuid() == 0 ? "" : "sudo ",
                     program.debian_packages, has_apt ? "" : " (or this system's equivalent)");
}

Error missing_program(std::string_view name) {
  const Program program = describe(name);
  if (program.name.empty()) {
    return {Exit::undetermined, fmt::format("{} is not installed", name), "put it on PATH"};
  }
  std::string hint = "install it: " + install_command(name);
  if (!program.alternative.empty()) {
    hint += fmt::format("\nor {}", program.alternative);
  }
  return {Exit::undetermined, fmt::format("{}, which {}, is not installed", name, program.job),
          hint};
}

std::string find_uv() {
  if (const auto chosen = get_env("STACKPIN_UV")) {
    return *chosen;
  }
  const std::filesystem::path beside = executable_folder() / "uv";
  return std::filesystem::exists(beside) ? beside.string() : "uv";
}

}  // namespace stackpin
