#include "base/mmdebstrap.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <set>
#include "archive/tar.hpp"
#include "base/debian_control.hpp"
#include "base/debian_files.hpp"
#include "model/paths.hpp"
#include "store/url.hpp"
#include "util/console.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/process.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

/// To add to a system that has apt.
std::string packages_to_include(const Stack& stack) {
  Strings packages = {"ca-certificates"};
  if (stack.uses_debian_python()) {
    packages.insert(packages.end(), {"python3", "python3-pip", "python3-venv"});
  }
  packages.insert(packages.end(), stack.system.begin(), stack.system.end());
  return join(packages, ",");
}

Command mmdebstrap_command(const Stack& stack, const Strings& options, const std::string& target,
                           const std::string& mirror = chosen_debian_mirror()) {
  Command command = {
      .arguments = {"mmdebstrap", "--verbose",
                    fmt::format("--architectures={}", stack.platform.arch)},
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
  if (!mirror.empty()) {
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

/// For a run that installs nothing, and so needs no emulator and no rights.
ProcessResult ask_mmdebstrap(const Stack& stack, Strings options, const std::string& target) {
  options.emplace_back("--skip=check/qemu");
  if (geteuid() != 0) {
    options.emplace_back("--mode=chrootless");
  }
  ProcessResult result = run(mmdebstrap_command(stack, options, target));
  if (!result.ok()) {
    throw explain_mmdebstrap_failure(stack, result.out + result.err);
  }
  return result;
}

void run_bootstrap(const Stack& stack, const Strings& more_options, const std::string& mirror,
                   const ByteSink& sink) {
  Strings options = {
      "--variant=apt", "--format=tar", "--dpkgopt=path-exclude=/usr/share/doc/*",
      "--dpkgopt=path-include=/usr/share/doc/*/copyright",
      "--dpkgopt=path-exclude=/usr/share/info/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
      "--dpkgopt=path-exclude=/usr/share/man/*",
      // Some packages' scripts fail without the folders that their pages would go in.
      "--dpkgopt=path-include=/usr/share/man/man[1-9]"};
  options.insert(options.end(), more_options.begin(), more_options.end());
  Command command = mmdebstrap_command(stack, options, "-", mirror);
  command.on_output = sink;
  Activity activity("bootstrapping");
  command.on_error = [&](std::string_view piece) {
    // dpkg's own lines. Others may name a mirror, with its login.
    if (const std::string last = last_lines(piece, 1);
        last.starts_with("Unpacking ") || last.starts_with("Setting up ")) {
      activity.set_detail(last.substr(0, last.find(" (")));
    }
  };
  if (const ProcessResult result = run(command); !result.ok()) {
    throw explain_mmdebstrap_failure(stack, result.err);
  }
}

/// Each file's name and size on a line, and then its bytes.
std::string pack_lists(const fs::path& folder) {
  std::string packed;
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    if (fs::is_regular_file(path) && path.filename() != "lock") {
      packed += fmt::format("{} {}\n", path.filename().string(), fs::file_size(path));
      packed += read_file(path);
    }
  }
  return packed;
}

void unpack_lists(std::string_view packed, const fs::path& folder) {
  while (!packed.empty()) {
    const std::size_t start = packed.find('\n') + 1;
    const Strings head = split_words(packed.substr(0, start));
    const std::string_view list = packed.substr(start, parse_unsigned(head.at(1)).value_or(0));
    File::open_to_append(folder / head[0]).write(list);
    // So that apt fetches each release file again, whose hashes tell it which lists still hold.
    fs::last_write_time(folder / head[0], fs::file_time_type::clock::from_sys(
                                              std::chrono::system_clock::from_time_t(1)));
    packed.remove_prefix(start + list.size());
  }
}

std::string control_of(const fs::path& deb) {
  const TemporaryFolder folder;
  extract_from_deb(deb, "control.tar", folder.path() / "control");
  std::string control;
  read_tar(folder.path() / "control", [&](const TarEntry& entry, const TarContent& content) {
    control += entry.path == "control" ? read_whole(entry, content) : "";
  });
  return std::string(trim(control));
}

/// A flat repository of the lock's files alone. Without root, apt runs as another user.
void write_repository(const Lock& lock, const Cache& cache, const fs::path& folder) {
  std::string list;
  for (const auto& [name, package] : lock.system) {
    const fs::path deb = folder / (package.sha256 + ".deb");
    copy_from_cache(cache.wheel(package.sha256), deb, file_name_of(package));
    list += fmt::format("{}\nFilename: {}\nSize: {}\nSHA256: {}\n\n", control_of(deb),
                        deb.filename().string(), package.size, package.sha256);
  }
  write_file(folder / "Packages", list);
  // mmdebstrap takes the essential packages only from the suite that it was asked for.
  write_file(
      folder / "Release",
      fmt::format("Codename: {}\nDate: Thu, 01 Jan 1970 00:00:01 UTC\nSHA256:\n {} {} Packages\n",
                  lock.stack.bootstrap_suite().value_or(""), sha256_hex(list), list.size()));
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    fs::permissions(entry, fs::perms::others_read | fs::perms::group_read, fs::perm_options::add);
  }
  fs::permissions(folder, fs::perms::all & ~(fs::perms::group_write | fs::perms::others_write));
}

}  // namespace

bool is_refusal_of_apt(std::string_view log) {
  return contains(log, "Unable to locate package") || contains(log, "no installation candidate") ||
         contains(log, " Depends: ") || contains(log, " Conflicts: ");
}

std::string chosen_debian_mirror() {
  return get_env("STACKPIN_DEBIAN_MIRROR").value_or("");
}

DebianPackages simulate_bootstrap(const Stack& stack, const Strings& if_offered,
                                  const Cache* cache) {
  Stack request = stack;
  for (const std::string& name : if_offered) {
    // To apt, a pattern that matches nothing is no error.
    request.system.push_back(fmt::format("?exact-name({})?not(?virtual)", name));
  }
  const TemporaryFolder lists;
  make_folders(lists.path() / "partial");
  const std::string key = fmt::format("apt's lists 1\n{} {} {}", stack.base, stack.platform.name,
                                      chosen_debian_mirror());
  const std::string known = cache != nullptr ? cache->read_record(key).value_or("") : "";
  unpack_lists(known, lists.path());
  // A simulation forgets what it has installed, so it must be asked for everything at once.
  const ProcessResult result =
      ask_mmdebstrap(stack,
                     {"--simulate", "--skip=cleanup", "--variant=custom", "--include=?essential",
                      "--include=apt," + packages_to_include(request),
                      fmt::format("--aptopt=Dir::State::Lists \"{}\"", lists.path().string())},
                     "/dev/null");
  const PackageVersions versions = parse_simulation(result.out + result.err);
  if (!versions.contains("libc6")) {
    throw explain_mmdebstrap_failure(stack, result.out + result.err);
  }
  if (const std::string now = cache != nullptr ? pack_lists(lists.path()) : ""; now != known) {
    cache->write_record(key, now);
  }
  return find_in_lists(versions, {std::string(stack.platform.arch), "all"}, lists.path());
}

Strings find_debian_mirrors(const Stack& stack) {
  const TemporaryFolder folder;
  ask_mmdebstrap(stack, {"--variant=extract", "--skip=update,cleanup"}, folder.path() / "root");
  Strings mirrors;
  for (const auto& entry : fs::recursive_directory_iterator(folder.path() / "root/etc/apt")) {
    for (const AptSource& source :
         parse_apt_sources(entry.is_regular_file() ? read_file(entry) : "")) {
      const std::string address =
          source.address.starts_with("copy:") ? "file" + source.address.substr(4) : source.address;
      if (std::ranges::count(mirrors, address) == 0) {
        mirrors.push_back(address);
      }
    }
  }
  return mirrors;
}

void bootstrap_from_files(const Lock& lock, const Cache& cache, const ByteSink& sink) {
  const TemporaryFolder repository;
  write_repository(lock, cache, repository.path());
  Strings names;
  for (const auto& [name, package] : lock.system) {
    names.push_back(name);
  }
  run_bootstrap(
      lock.stack,
      {fmt::format("--dpkgopt=path-include=/{}*", apt_examples), "--include=" + join(names, ",")},
      fmt::format("deb [trusted=yes] copy{} ./", file_url(repository.path()).substr(4)), sink);
}

void bootstrap_from_mirror(const Stack& stack, const ByteSink& sink) {
  run_bootstrap(stack, {"--include=" + packages_to_include(stack)}, chosen_debian_mirror(), sink);
}

}  // namespace stackpin
