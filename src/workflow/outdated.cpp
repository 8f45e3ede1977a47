#include "workflow/outdated.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/audit.hpp"
#include "audit/scanner.hpp"
#include "audit/shipped_facts.hpp"
#include "python/python_version.hpp"
#include "util/spelling.hpp"
#include "uv/index_files.hpp"
#include "uv/sdist_metadata.hpp"
#include "workflow/dependencies.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

/// By its own wheel, since its dependencies would move with it.
void judge_release(const LockedPackage& wheel, const Lock& lock, NewerRelease& release) {
  AuditTarget target = AuditTarget::of(lock);
  target.is_whole_environment = false;
  target.installed.clear();
  target.has_fabric = false;
  target.cuda_requirement.clear();
  const LockedPackage* locked = lock.find(wheel.name);
  const bool had_gpu_code = locked != nullptr && locked->facts && !locked->facts->gpu.empty();
  release.verdict = NewerRelease::Verdict::fits;
  for (const Finding& finding :
       audit_packages({wheel}, {.uses = lock.audit.value_or(LockAudit()).uses}, target).findings) {
    const bool is_fault = finding.code == "cpu-only" ? had_gpu_code && lock.stack.target
                                                     : finding.severity == Severity::error &&
                                                           finding.package == wheel.name;
    if (is_fault || (finding.code == "unknown" && finding.severity == Severity::warning)) {
      release.verdict = is_fault ? NewerRelease::Verdict::fails : NewerRelease::Verdict::unknown;
      release.reason = finding.message;
      return;
    }
  }
}

std::vector<Dependency> holders_of(const NewerRelease& release, const Lock& lock,
                                   const Dependents& dependents) {
  std::vector<Dependency> holders = limits_in_stack(lock, release.name);
  const bool is_overridden = std::ranges::any_of(
      lock.stack.dependency_overrides,
      [&](const std::string& text) { return Requirement::parse(text).name == release.name; });
  if (const auto found = dependents.find(release.name); found != dependents.end()) {
    std::ranges::copy_if(found->second, std::back_inserter(holders), [&](const Dependency& each) {
      return each.path.empty() || !is_overridden;
    });
  }
  std::erase_if(holders, [&](const Dependency& each) {
    return satisfies_exactly(release.newest, Requirement::parse(each.requirement).specifiers);
  });
  return holders;
}

std::vector<NewerRelease> newer_releases(const Lock& lock,
                                         const std::vector<LockedPackage>& packages,
                                         const Dependents& dependents, const Context& context) {
  const IndexSettings settings = index_settings_for(lock.stack);
  UvRequest request = {.interpreter = Interpreter::of(lock),
                       .with_dependencies = false,
                       .with_prereleases = lock.stack.mode == Mode::nightly,
                       .refresh = true};
  for (const LockedPackage& package : packages) {
    if (!package.source || package.source->kind == Source::Kind::sdist) {
      request.requirements.push_back(package.name + ">=" + split(package.version, '+').at(0));
    }
    if (package.source && package.source->kind == Source::Kind::sdist) {
      request.from_source.push_back(package.name);
    }
  }
  IndexSettings unbuilt = settings;
  for (const std::string& name : request.from_source) {
    unbuilt.uv_config += requirements_setting(name, "", {});
  }
  std::vector<ResolvedPackage> newer = resolve_with_uv(request, unbuilt).packages;
  std::erase_if(newer, [&](const ResolvedPackage& package) {
    return !is_newer(package.version, lock.find(package.name)->version);
  });

  std::vector<LockedPackage> wheels;
  std::map<std::string, Download> files;
  for (const ResolvedPackage& package : newer) {
    if (lock.find(package.name)->source) {
      wheels.push_back(unbuilt_package(package.name, package.version,
                                       package.sdist.value_or(Download()).file, false));
      continue;
    }
    std::vector<Download> file = {choose_wheel(package, nullptr, request.interpreter)};
    fill_in_sizes(file, settings.network, context);
    files[file[0].sha256] = file[0];
    wheels.push_back(pin_wheel(package, file[0]));
  }
  std::vector<LockedPackage> unknown;
  std::ranges::copy_if(wheels, std::back_inserter(unknown), [](const LockedPackage& wheel) {
    return !shipped_facts().contains(wheel.sha256);
  });
  const auto fetch = [&](const std::vector<LockedPackage>& missing) {
    std::vector<Download> downloads;
    std::ranges::transform(missing, std::back_inserter(downloads),
                           [&](const LockedPackage& wheel) { return files.at(wheel.sha256); });
    download_all(downloads, context.cache(), settings.network);
  };
  static_cast<void>(Scanner{context.cache(), context.timings, fetch}.scan(unknown));

  std::vector<NewerRelease> releases;
  for (LockedPackage& wheel : wheels) {
    const auto scanned = std::ranges::find(unknown, wheel.name, &LockedPackage::name);
    wheel.facts = scanned != unknown.end() ? scanned->facts : shipped_facts().at(wheel.sha256);
    NewerRelease& release = releases.emplace_back(
        NewerRelease{wheel.name, lock.find(wheel.name)->version, wheel.version});
    judge_release(wheel, lock, release);
    release.held_by = holders_of(release, lock, dependents);
  }
  return releases;
}

}  // namespace

void explain_package(const StackSource& source, const std::optional<Platform>& platform,
                     const std::string& package, Report& report, const Context& context) {
  const Lock lock = matching_lock(source).for_platform(platform);
  const LockedPackage* locked = lock.find(normalize_name(package));
  if (locked == nullptr) {
    Strings names;
    std::ranges::transform(lock.packages, std::back_inserter(names), &LockedPackage::name);
    throw Error(Exit::bad_input, fmt::format("the lock has no wheel named '{}'", package),
                suggest(normalize_name(package), names, "give a package's name alone"));
  }
  Dependents dependents = find_dependents(lock, context);
  WhyResult& result = report.result.emplace<WhyResult>(
      WhyResult{locked->name, locked->version, dependents[locked->name]});
  if (result.needed_by.empty()) {
    result.needed_by = {{"the audit", "it mends a finding of another package"}};
  }
  for (NewerRelease& release : newer_releases(lock, {*locked}, dependents, context)) {
    result.newer = std::move(release);
  }
  result.has_asked = true;
}

OutdatedResult find_outdated(const StackSource& source, const std::optional<Platform>& platform,
                             const Context& context) {
  const Lock lock = matching_lock(source).for_platform(platform);
  return {versions_of(lock.packages),
          newer_releases(lock, lock.packages, find_dependents(lock, context), context)};
}

}  // namespace stackpin
