#include "workflow/import_trial.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "python/requirement.hpp"
#include "smoke/session.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

constexpr std::chrono::seconds time_for_one_import(300);

/// What is to be imported, and how the sandbox differs from where the user will run it.
struct TrialSetting {
  PackageVersions packages;
  /// Those that are only source code, and so are not installed.
  PackageVersions unbuilt;
  bool has_own_system = true;
};

/// Why a failure may say nothing about the set, if that is so.
std::optional<std::string> why_untried(const ImportFailure& failure, const TrialSetting& setting) {
  if (failure.needs_driver) {
    return "it cannot load without a GPU's driver";
  }
  if (failure.loader_refused && !setting.has_own_system) {
    return "the container's system libraries are not yours";
  }
  for (const std::string& name : failure.lacks) {
    if (setting.unbuilt.contains(normalize_name(name))) {
      return fmt::format("it needs {}, which has no wheel and was not built", normalize_name(name));
    }
  }
  return std::nullopt;
}

Finding finding_of(const ImportFailure& failure, const PackageVersions& installed,
                   const TrialSetting& setting) {
  const auto version = installed.find(failure.package);
  const std::string title =
      fmt::format("{} {}: import {}", failure.package,
                  version != installed.end() ? version->second : "", failure.module);
  if (const auto reason = why_untried(failure, setting)) {
    return {"unknown", Severity::warning, failure.package,
            fmt::format("{} is untried, since {}\n{}", title, *reason, failure.error),
            "run `stackpin test` where it is to be used"};
  }
  Finding finding = {
      .code = "import-error",
      .package = failure.package,
      .message = fmt::format("{} fails with {}", title, failure.error),
      .hint = fmt::format("try other versions of {}; `lock --imports` looks for them",
                          join_some(failure.involved, 4))};
  for (const std::string& name : failure.involved) {
    if (const auto pin = setting.packages.find(name); pin != setting.packages.end()) {
      finding.remedies.push_back(name + "!=" + pin->second);
    }
  }
  return finding;
}

std::vector<Finding> import_all(Subject subject, const TrialSetting& setting, Timings& timings) {
  const PhaseTimer timer(timings, "imports");
  const Contents contents = inspect_contents(subject);
  say(fmt::format("importing {}, with no network", count_of(contents.packages.size(), "package")));
  const Attempt attempt =
      run_checks(
          subject, contents,
          {.driver_withheld = true, .only = {"imports"}, .limit_per_check = time_for_one_import})
          .at(0);
  if (attempt.check.status == CheckStatus::fail && attempt.import_failures.empty()) {
    throw Error(Exit::undetermined, "the imports did not finish: " + attempt.check.detail,
                "check that the engine has enough memory");
  }
  std::vector<Finding> findings;
  std::ranges::transform(attempt.import_failures, std::back_inserter(findings),
                         [&](const ImportFailure& failure) {
                           return finding_of(failure, contents.packages, setting);
                         });
  Strings unseen;
  for (const auto& [name, version] : setting.packages) {
    if (!name.empty() && !contents.packages.contains(name) && !setting.unbuilt.contains(name)) {
      unseen.push_back(name);
    }
  }
  if (!unseen.empty()) {
    findings.push_back({"unknown", Severity::warning, "",
                        "these were not imported, since the python3 on PATH does not have them: " +
                            join_some(unseen, 6),
                        "put their environment first on the image's PATH"});
  }
  return findings;
}

std::string other_processor(const Lock& lock) {
  return fmt::format("packages for {} cannot be imported on this machine, which is {}",
                     lock.stack.platform.name, native_platform.name);
}

}  // namespace

std::vector<Finding> try_imports(const Lock& lock, ImportSandbox& sandbox, Timings& timings) {
  if (lock.stack.platform != native_platform) {
    return {{"unknown", Severity::warning, "", other_processor(lock),
             "run `stackpin audit --imports` on a machine of that kind"}};
  }
  return import_all(sandbox.of_lock(lock),
                    {.packages = lock.versions(), .has_own_system = !names_no_base(lock)}, timings);
}

std::vector<Finding> try_imports(const AuditSubject& subject, ImportSandbox& sandbox,
                                 Timings& timings) {
  TrialSetting setting = {.packages = versions_of(subject.packages)};
  if (const auto& lock = subject.lock) {
    if (lock->stack.platform != native_platform) {
      throw Error(Exit::bad_input, other_processor(*lock),
                  "choose another --platform, or leave out --imports");
    }
    setting.unbuilt = setting.packages;
    std::erase_if(setting.unbuilt,
                  [&](const auto& pin) { return lock->find(pin.first) != nullptr; });
    setting.has_own_system = !names_no_base(*lock);
    return import_all(
        sandbox.of_lock(subject.is_provisional ? sandbox.with_needed_system(*lock) : *lock),
        setting, timings);
  }
  if (!subject.image.empty()) {
    return import_all(sandbox.of_image(subject.image), setting, timings);
  }
  if (!subject.environment.empty()) {
    // It may take libraries from folders that the container is not given.
    setting.has_own_system = false;
    return import_all(sandbox.of_environment(subject.environment), setting, timings);
  }
  throw Error(Exit::bad_input, "--imports needs a whole set of packages, not one wheel or library",
              "name the wheel in a requirements file, as NAME @ ./FILE.whl, and audit that");
}

}  // namespace stackpin
