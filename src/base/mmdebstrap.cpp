#include "base/mmdebstrap.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "model/paths.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/process.hpp"

namespace stackpin {
namespace {

Command mmdebstrap_command(const Stack& stack, const Strings& options, const std::string& target) {
  Strings packages = {"ca-certificates"};
  if (stack.uses_debian_python()) {
    packages.insert(packages.end(), {"python3", "python3-pip", "python3-venv"});
  }
  packages.insert(packages.end(), stack.system.begin(), stack.system.end());
  Command command = {
      .arguments = {"mmdebstrap", "--verbose", "--variant=apt",
                    fmt::format("--architectures={}", stack.platform.arch),
                    "--include=" + join(packages, ",")},
      .environment = {{"SOURCE_DATE_EPOCH", std::to_string(paths::file_time)},
                      {"LC_ALL", "C.UTF-8"},
                      {"LANGUAGE", std::nullopt},
                      // These would reach the Python that compiles the base's bytecode.
                      {"PYTHONDONTWRITEBYTECODE", std::nullopt},
                      {"PYTHONPYCACHEPREFIX", std::nullopt},
                      {"PYTHONHOME", std::nullopt},
                      {"PYTHONPATH", std::nullopt}}};
  command.arguments.insert(command.arguments.end(), options.begin(), options.end());
  command.arguments.push_back(stack.bootstrap_suite().value_or(""));
  command.arguments.push_back(target);
  if (const std::string mirror = chosen_debian_mirror(); !mirror.empty()) {
    command.arguments.push_back(mirror);
  }
  return command;
}

Error explain_mmdebstrap_failure(const Stack& stack, const std::string& log) {
  Strings errors;
  for (const std::string& line : split_lines(without_credentials(log))) {
    const bool is_apt_detail = contains(line, " Depends: ") || contains(line, " Conflicts: ");
    if (is_apt_detail || (line.starts_with("E: ") && !contains(line, "mmdebstrap failed to run") &&
                          !contains(line, "-oAPT::Status-Fd"))) {
      errors.push_back(line);
    }
  }
  const std::string cause =
      last_lines(errors.empty() ? without_credentials(log) : join(errors, "\n"), 8);
  if (is_refusal_of_apt(cause)) {
    return {Exit::no, fmt::format("{} cannot install the system packages:\n{}", stack.base, cause),
            "check the names under `system` against that Debian release"};
  }
  if (stack.platform != native_platform && contains(log, "can neither be executed natively")) {
    return {Exit::undetermined,
            fmt::format("this machine cannot run the {} programs that set up {}",
                        stack.platform.arch, stack.base),
            "install qemu-user-static, binfmt-support and arch-test, or use an image as the base"};
  }
  if (contains(log, "unable to pick chroot mode") || contains(log, "/etc/subuid")) {
    return {Exit::undetermined,
            stack.base + " needs root, or user namespaces and subordinate IDs for this user",
            "run `sudo apt-get install uidmap` and\n`sudo usermod --add-subuids 200000-265535 "
            "--add-subgids 200000-265535 \"$USER\"`,\nwith a range that /etc/subuid leaves free; "
            "or use an image as the base (--base)"};
  }
  return {Exit::undetermined, fmt::format("mmdebstrap could not make {}:\n{}", stack.base, cause),
          "it needs a Debian mirror (STACKPIN_DEBIAN_MIRROR chooses one), Debian's keyring, and "
          "root or user namespaces (apt-get install uidmap)"};
}

}  // namespace

bool is_refusal_of_apt(std::string_view log) {
  return contains(log, "Unable to locate package") || contains(log, "no installation candidate") ||
         contains(log, " Depends: ") || contains(log, " Conflicts: ");
}

std::string chosen_debian_mirror() {
  return get_env("STACKPIN_DEBIAN_MIRROR").value_or("");
}

PackageVersions simulate_bootstrap(const Stack& stack, const Strings& if_offered) {
  Stack request = stack;
  // This essential package provides lsb-base, so a real run never installs that. A simulation
  // forgets what it has installed, and must be told again.
  Strings offered = if_offered;
  offered.emplace_back("sysvinit-utils");
  for (const std::string& name : offered) {
    // To apt, a pattern that matches nothing is no error.
    request.system.push_back(fmt::format("?exact-name({})?not(?virtual)", name));
  }
  // Nothing is run in a simulation, so another platform needs no emulator, and a user no rights.
  Strings options = {"--simulate", "--skip=check/qemu"};
  if (geteuid() != 0) {
    options.emplace_back("--mode=chrootless");
  }
  const ProcessResult result = run(mmdebstrap_command(request, options, "/dev/null"));
  const std::string log = result.out + result.err;
  PackageVersions packages;
  for (const std::string& line : split_lines(log)) {
    // Inst libc6 (2.41-12 Debian:13.1/stable [amd64])
    const Strings words = split_words(line);
    if (words.size() >= 3 && words[0] == "Inst" && words[2].starts_with('(')) {
      packages[words[1].substr(0, words[1].find(':'))] = words[2].substr(1);
    }
  }
  if (!result.ok() || !packages.contains("libc6")) {
    throw explain_mmdebstrap_failure(stack, log);
  }
  return packages;
}

void run_bootstrap(const Stack& stack, const ByteSink& sink) {
  Command command = mmdebstrap_command(
      stack,
      {"--format=tar", "--dpkgopt=path-exclude=/usr/share/doc/*",
       "--dpkgopt=path-include=/usr/share/doc/*/copyright",
       "--dpkgopt=path-exclude=/usr/share/info/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
       "--dpkgopt=path-exclude=/usr/share/man/*",
       // Some packages' scripts fail without the folders that their pages would go in.
       "--dpkgopt=path-include=/usr/share/man/man[1-9]"},
      "-");
  command.on_output = sink;
  const ProcessResult result = run(command);
  if (!result.ok()) {
    throw explain_mmdebstrap_failure(stack, result.err);
  }
}

PackageVersions parse_dpkg_status(std::string_view text) {
  PackageVersions packages;
  std::map<std::string, std::string> fields;
  for (const std::string& line : split_lines(std::string(text) + "\n\n")) {
    if (line.empty()) {
      if (fields["Status"].ends_with(" installed")) {
        packages[fields["Package"]] = fields["Version"];
      }
      fields.clear();
    } else if (const std::size_t colon = line.find(": "); colon != std::string::npos) {
      fields[line.substr(0, colon)] = line.substr(colon + 2);
    }
  }
  return packages;
}

}  // namespace stackpin
