#include "workflow/outdated.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/audit.hpp"
#include "audit/scanner.hpp"
#include "audit/shipped_facts.hpp"
#include "python/python_version.hpp"
#include "util/spelling.hpp"
#include "uv/index_files.hpp"
#include "uv/messages.hpp"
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

bool comes_from_an_index(const LockedPackage& package) {
  return !package.source || package.source->kind == Source::Kind::sdist;
}

/// uv answers for all or for none, so a release that was yanked or removed is found by halving.
std::vector<ResolvedPackage> newest_that_are_there(UvRequest request,
                                                   const IndexSettings& settings) {
  try {
    return resolve_with_uv(request, settings).packages;
  } catch (const UvError& error) {
    if (error.status() != Exit::no) {
      throw;
    }
  }
  const Strings all = request.requirements;
  std::vector<ResolvedPackage> found;
  const auto middle = all.begin() + (std::ssize(all) / 2);
  if (all.size() > 1) {
    for (const Strings& half : {Strings(all.begin(), middle), Strings(middle, all.end())}) {
      request.requirements = half;
      std::ranges::move(newest_that_are_there(request, settings), std::back_inserter(found));
    }
  }
  return found;
}

/// The newest wheel of each. For a package that is built, it may also be a source.
std::vector<ResolvedPackage> newest_releases(const Lock& lock,
                                             const std::vector<LockedPackage>& packages,
                                             const IndexSettings& settings,
                                             std::vector<Finding>& findings) {
  UvRequest request = {.interpreter = Interpreter::of(lock),
                       .with_dependencies = false,
                       .with_prereleases = lock.stack.mode == Mode::nightly,
                       .refresh = true};
  UvRequest of_sources = request;
  IndexSettings unbuilt = settings;
  for (const LockedPackage& package : packages) {
    if (comes_from_an_index(package)) {
      request.requirements.push_back(package.name + ">=" + split(package.version, '+').at(0));
    }
    if (comes_from_an_index(package) && package.source) {
      of_sources.requirements.push_back(request.requirements.back());
      of_sources.from_source.push_back(package.name);
      unbuilt.uv_config += requirements_setting(package.name, "", {});
    }
  }
  std::vector<ResolvedPackage> newest = newest_that_are_there(request, settings);
  for (ResolvedPackage& source : newest_that_are_there(of_sources, unbuilt)) {
    source.wheels.clear();
    const auto wheel = std::ranges::find(newest, source.name, &ResolvedPackage::name);
    if (wheel == newest.end()) {
      newest.push_back(source);
    } else if (is_newer(source.version, wheel->version)) {
      *wheel = source;
    }
  }
  for (const LockedPackage& package : packages) {
    if (comes_from_an_index(package) &&
        std::ranges::count(newest, package.name, &ResolvedPackage::name) == 0) {
      findings.push_back(
          {"unknown", Severity::warning, package.name,
           fmt::format("the indexes offer neither {} nor a newer release", package.title()),
           "it may have been yanked or removed; lock another version"});
    }
  }
  std::ranges::sort(newest, {}, &ResolvedPackage::name);
  return newest;
}

std::vector<NewerRelease> newer_releases(const Lock& lock,
                                         const std::vector<LockedPackage>& packages,
                                         const Dependents& dependents, const Context& context) {
  const IndexSettings settings = index_settings_for(lock.stack);
  std::vector<ResolvedPackage> newer = newest_releases(lock, packages, settings, context.findings);
  std::erase_if(newer, [&](const ResolvedPackage& package) {
    return !is_newer(package.version, lock.find(package.name)->version);
  });

  std::vector<LockedPackage> wheels;
  std::map<std::string, Download> files;
  for (const ResolvedPackage& package : newer) {
    if (package.wheels.empty()) {
      wheels.push_back(unbuilt_package(package.name, package.version,
                                       package.sdist.value_or(Download()).file, false));
      continue;
    }
    std::vector<Download> file = {choose_wheel(package, nullptr, Interpreter::of(lock))};
    fill_in_sizes(file, settings.network, context);
    files[file[0].sha256] = file[0];
    wheels.push_back(pin_wheel(package, file[0]));
  }
  std::vector<LockedPackage> unknown;
  std::ranges::copy_if(wheels, std::back_inserter(unknown), [](const LockedPackage& wheel) {
    return !shipped_facts().contains(wheel.sha256);
  });
  const auto locate = [&](const std::vector<LockedPackage>& missing) {
    WheelDownloads downloads = {.network = settings.network};
    std::ranges::transform(missing, std::back_inserter(downloads.files),
                           [&](const LockedPackage& wheel) { return files.at(wheel.sha256); });
    return downloads;
  };
  static_cast<void>(Scanner{context.cache(), context.timings, locate}.scan(unknown));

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
    throw Error(
        Exit::bad_input,
        fmt::format("the lock has no wheel named '{}' for {}", package, lock.stack.platform.name),
        suggest(normalize_name(package), names, "give a package's name alone"));
  }
  Dependents dependents = find_dependents(lock, context);
  WhyResult& result = report.result.emplace<WhyResult>(
      WhyResult{locked->name, locked->version, dependents[locked->name]});
  if (result.needed_by.empty()) {
    result.needed_by = {
        {"the lock", "no requirement leads to it; the audit or an override brought it"}};
  }
  for (NewerRelease& release : newer_releases(lock, {*locked}, dependents, context)) {
    result.newer = std::move(release);
  }
  result.has_asked = comes_from_an_index(*locked);
}

OutdatedResult find_outdated(const StackSource& source, const std::optional<Platform>& platform,
                             const Context& context) {
  const Lock lock = matching_lock(source).for_platform(platform);
  return {versions_of(lock.packages),
          newer_releases(lock, lock.packages, find_dependents(lock, context), context)};
}

}  // namespace stackpin
