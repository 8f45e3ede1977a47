#include "base/micromamba.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/paths.hpp"
#include "util/environment.hpp"
#include "util/process.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

using Json = nlohmann::json;

Command create_command(const Platform& platform, const fs::path& prefix) {
  const std::string program = get_env("STACKPIN_MICROMAMBA").value_or("micromamba");
  return {.arguments = {program, "create", "--yes", "--json", "--platform", conda_subdir(platform),
                        "--prefix", prefix}};
}

/// Empty unless `object` has text there.
std::string text_in(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

Error explain_micromamba_failure(const ProcessResult& result) {
  const Json answer = Json::parse(result.out, nullptr, false);
  std::string cause;
  for (const Json& entry :
       answer.is_object() ? answer.value("log_history", Json::array()) : Json::array()) {
    if (const std::string level = text_in(entry, "level");
        level == "error" || (level == "critical" && cause.empty())) {
      cause += text_in(entry, "message") + "\n";
    }
  }
  cause = last_lines(without_credentials(cause.empty() ? result.err : cause), 30);
  if (answer.contains("solver_problems")) {
    return {Exit::no, "no set of conda-forge's packages fits:\n" + cause,
            "loosen or correct one of those named above"};
  }
  return {Exit::undetermined, "micromamba could not finish:\n" + cause,
          "check the network, and the channel, proxy and certificates in your .condarc"};
}

/// The records of the packages that micromamba would install.
Json plan(const CondaRequest& request, bool with_dependencies) {
  const TemporaryFolder folder;
  Command command = create_command(request.platform, folder.path() / "prefix");
  command.arguments.insert(command.arguments.end(),
                           {"--dry-run", "--override-channels", "--channel", "conda-forge"});
  if (!with_dependencies) {
    command.arguments.emplace_back("--no-deps");
  }
  std::ranges::copy(request.specs, std::back_inserter(command.arguments));
  // The solver would otherwise go by this machine.
  command.environment = {{"CONDA_OVERRIDE_GLIBC", request.glibc.str()},
                         {"CONDA_OVERRIDE_CUDA", request.cuda ? request.cuda->str() : ""},
                         {"CONDA_OVERRIDE_LINUX", "4.18"},
                         {"CONDA_OVERRIDE_ARCHSPEC", std::string(request.platform.machine)},
                         {"CONDA_PINNED_PACKAGES", std::nullopt},
                         {"MAMBA_PINNED_PACKAGES", std::nullopt},
                         {"MAMBA_NO_PIN", std::nullopt}};
  if (request.pins.empty()) {
    // The pins in the user's settings are for their own environments, and may rule out a lock.
    command.arguments.emplace_back("--no-pin");
  } else {
    command.environment["MAMBA_PINNED_PACKAGES"] = join(request.pins, ",");
  }
  const ProcessResult result = run(command);
  const Json answer = Json::parse(result.out, nullptr, false);
  if (!result.ok() || !answer.contains("actions") || !answer["actions"].is_object()) {
    throw explain_micromamba_failure(result);
  }
  return answer["actions"].value("LINK", Json::array());
}

}  // namespace

const char* conda_subdir(const Platform& platform) {
  return platform == linux_amd64 ? "linux-64" : "linux-aarch64";
}

std::vector<CondaPackage> solve_conda(const CondaRequest& request) {
  std::vector<CondaPackage> packages;
  for (const Json& record : plan(request, true)) {
    const bool is_sized = record.contains("size") && record["size"].is_number_unsigned();
    packages.push_back({text_in(record, "name"), text_in(record, "version"),
                        text_in(record, "build"), text_in(record, "subdir"), text_in(record, "fn"),
                        is_sized ? record["size"].get<std::uint64_t>() : 0,
                        text_in(record, "sha256")});
    if (!is_well_formed(packages.back())) {
      throw Error(
          Exit::undetermined,
          fmt::format("the channel gives no SHA-256, or an odd name, for {}", packages.back().file),
          "use another mirror of conda-forge");
    }
  }
  std::ranges::sort(packages, {}, &CondaPackage::name);
  return packages;
}

std::vector<Download> find_conda_addresses(const Lock& lock,
                                           const std::vector<CondaPackage>& packages) {
  // Any CUDA will do for asking where a file is.
  CondaRequest request = {
      .platform = lock.stack.platform, .glibc = lock.glibc, .cuda = Version{99}};
  for (const CondaPackage& package : packages) {
    request.specs.push_back(fmt::format("{}=={}={}", package.name, package.version, package.build));
  }
  constexpr const char* hint =
      "use the mirror that the lock was made with, or lock again with --upgrade";
  Json records;
  try {
    records = plan(request, false);
  } catch (const Error& error) {
    throw error.status() == Exit::no
        ? Error(Exit::undetermined, error.what(), hint).at("the channel lacks a locked version")
        : error;
  }
  std::vector<Download> downloads;
  for (const CondaPackage& package : packages) {
    const auto record = std::ranges::find_if(
        records, [&](const Json& r) { return text_in(r, "name") == package.name; });
    if (record == records.end()) {
      throw Error(Exit::undetermined, "the channel does not have " + package.file, hint);
    }
    // One build can come in two formats, side by side.
    const std::string url = text_in(*record, "url");
    downloads.push_back({package.file, url.substr(0, url.rfind('/') + 1) + package.file,
                         package.sha256, package.size});
  }
  return downloads;
}

void install_conda(const Lock& lock, const Cache& cache, const fs::path& folder) {
  std::string list = "@EXPLICIT\n";
  for (const CondaPackage& package : lock.conda) {
    const fs::path file = folder / "channel" / package.subdir / package.file;
    make_folders(file.parent_path());
    copy_from_cache(cache.wheel(package.sha256), file, package.file);
    list += file_url(file) + "\n";
  }
  write_file(folder / "explicit.txt", list);
  Command command = create_command(lock.stack.platform, folder / "prefix");
  // A setting could make it link to the unpacked files, which the image lacks.
  command.arguments.insert(
      command.arguments.end(),
      {"--no-rc", "--no-env", "--no-pyc", "--skip-run-link-scripts", "--relocate-prefix",
       paths::conda, "--root-prefix", folder / "root", "--file", folder / "explicit.txt"});
  // It records each environment in the home folder.
  command.environment = {{"HOME", folder}};
  if (const ProcessResult result = run(command); !result.ok()) {
    throw explain_micromamba_failure(result);
  }
}

}  // namespace stackpin
