#include "smoke/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/frameworks.hpp"
#include "util/glob.hpp"

namespace stackpin {
namespace {

bool has_status(const std::vector<Check>& checks, CheckStatus status) {
  return std::ranges::find(checks, status, &Check::status) != checks.end();
}

const char* device_for(const std::string& framework, const RunSettings& settings) {
  if (!settings.accelerator || std::ranges::count(settings.cpu_frameworks, framework) > 0) {
    return "cpu";
  }
  return settings.accelerator == Accelerator::tpu ? "tpu" : "gpu";
}

void require_device(Check& check, const std::string& device) {
  if (check.status == CheckStatus::pass && check.device != device) {
    check.status = CheckStatus::fail;
    check.detail =
        fmt::format("it ran on the {}, not the {}", uppercase(check.device), uppercase(device));
  }
}

void note_libraries(const std::vector<Attempt>& attempts, bool on_accelerator,
                    std::vector<Finding>& findings) {
  std::set<std::string> mapped;
  std::map<std::string, std::string> outside;
  for (const Attempt& attempt : attempts) {
    mapped.insert(attempt.check.libraries.begin(), attempt.check.libraries.end());
    outside.insert(attempt.outside_wheels.begin(), attempt.outside_wheels.end());
  }
  std::string listed;
  for (const auto& [path, package] : outside) {
    listed += "\n" + path;
    if (!package.empty()) {
      findings.push_back(
          {"library-shadowed", Severity::warning, package,
           fmt::format("{} was mapped, though {} supplies that library", path, package),
           "take its folder off LD_LIBRARY_PATH and the file off LD_PRELOAD, so that "
           "the installed version is the one that runs"});
    }
  }
  if (on_accelerator && !mapped.empty()) {
    findings.push_back({"libraries-mapped", Severity::note, "",
                        fmt::format("GPU libraries mapped: {} from wheels, {} from elsewhere{}",
                                    mapped.size() - outside.size(), outside.size(), listed)});
  }
}

/// Names each framework of which no check gave a result, and each check that lacked a tool.
void note_skipped(const std::vector<Attempt>& attempts, const Contents& contents,
                  const RunSettings& settings, std::vector<Finding>& findings) {
  for (const auto& [framework, package] : tested_frameworks(contents)) {
    bool gave_result = false;
    for (const Attempt& attempt : attempts) {
      if (attempt.framework != framework) {
        continue;
      }
      gave_result |= attempt.check.status != CheckStatus::skip;
      if (!attempt.remedy.empty()) {
        findings.push_back(
            {"not-proven", Severity::note, package,
             fmt::format("{} cannot work here: {}", attempt.check.name, attempt.check.detail),
             attempt.remedy});
      }
    }
    if (!gave_result) {
      const bool is_expected =
          !settings.only.empty() || (framework_named(framework).needs_gpu() &&
                                     std::string_view(device_for("", settings)) != "gpu");
      findings.push_back({"not-proven", is_expected ? Severity::note : Severity::warning, package,
                          fmt::format("{} is installed, but no check ran its kernels", package)});
    }
  }
}

void note_untested(const std::vector<Attempt>& attempts, const Contents& contents,
                   const RunSettings& settings, std::vector<Finding>& findings) {
  // Then nothing that is installed has used the accelerator, however well the probe did.
  const bool is_probe_alone =
      settings.accelerator && settings.only.empty() && tested_frameworks(contents).empty() &&
      std::ranges::none_of(
          attempts, [](const Attempt& attempt) { return attempt.check.name.starts_with("user."); });
  const Strings untested = untested_packages(contents);
  Strings libraries;
  for (const std::string& package : untested) {
    if (matches_any(framework_table().vendor_libraries, package)) {
      libraries.push_back(package);
    } else {
      findings.push_back({"not-proven", is_probe_alone ? Severity::warning : Severity::note,
                          package,
                          fmt::format("stackpin has no check of the kernels of {}", package),
                          "add a [[test]] command of your own to the stack file"});
    }
  }
  if (is_probe_alone && untested.empty()) {
    findings.push_back({"not-proven", Severity::note, "",
                        "only the probe used the accelerator, since no framework is installed"});
  }
  if (!libraries.empty()) {
    findings.push_back(
        {"not-proven", Severity::note, "",
         "these libraries are tested only as far as a framework's check calls them: " +
             join(libraries, ", ")});
  }
}

/// "imports, JAX and PyTorch".
std::string describe_coverage() {
  Strings covered = {"imports"};
  for (const Framework& framework : frameworks()) {
    covered.insert(covered.end(), framework.covers.begin(), framework.covers.end());
  }
  const std::string last = covered.back();
  covered.pop_back();
  return join(covered, ", ") + " and " + last;
}

void require_proof(const std::vector<Attempt>& attempts, const Contents& contents,
                   const RunSettings& settings, SmokeResult& result) {
  const std::string device = device_for("", settings);
  const auto passed_there = [&](const Check& check) {
    return check.status == CheckStatus::pass && check.device.starts_with(device);
  };

  bool is_proven = has_status(result.checks, CheckStatus::pass);
  if (settings.accelerator) {
    // The probe proves the hardware, which is enough only where there is no framework to prove.
    is_proven = tested_frameworks(contents).empty() && untested_frameworks(contents).empty()
                    ? std::ranges::any_of(result.checks, passed_there)
                    : std::ranges::any_of(attempts, passed_there, &Attempt::check);
  }
  if (!is_proven && !has_status(result.checks, CheckStatus::fail)) {
    result.findings.push_back(
        {"nothing-ran", Severity::error, "",
         settings.accelerator
             ? fmt::format("no framework's check ran on the {}, so the stack is not proven there",
                           uppercase(device))
             : "no check could run, so nothing is proven",
         "the smoke tests cover " + describe_coverage()});
  }
}

}  // namespace

void judge(std::vector<Attempt> attempts, const Contents& contents, const RunSettings& settings,
           SmokeResult& result) {
  result.device = device_for("", settings);
  for (Attempt& attempt : attempts) {
    if (!attempt.framework.empty()) {
      require_device(attempt.check, device_for(attempt.framework, settings));
    }
    result.checks.push_back(attempt.check);
  }
  note_libraries(attempts, settings.accelerator.has_value(), result.findings);
  require_proof(attempts, contents, settings, result);
  note_skipped(attempts, contents, settings, result.findings);
  note_untested(attempts, contents, settings, result.findings);
}

}  // namespace stackpin
