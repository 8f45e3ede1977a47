#include "workflow/sbom.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/prepared_base.hpp"
#include "base/system_files.hpp"
#include "binary/wheel.hpp"
#include "export/sbom.hpp"
#include "fetch/fetch.hpp"
#include "model/paths.hpp"
#include "workflow/dependencies.hpp"

namespace stackpin {
namespace {

/// An SBOM is still of use to a scanner where only the lock can be read. Gives the cause.
std::string cause_of_failure(const std::function<void()>& work) {
  try {
    work();
    return "";
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) {
      throw;
    }
    return fmt::format("\n{}", error.what());
  }
}

void note_lack(const std::string& what, const Strings& packages, const std::string& cause,
               std::vector<Finding>& findings) {
  if (!packages.empty()) {
    findings.push_back(
        {"export-incomplete", Severity::note, "",
         fmt::format("the SBOM lacks the {} of {}{}", what, join_some(packages, 4), cause),
         "`stackpin fetch STACK` brings the packages into the cache"});
  }
}

/// Vendoring is a habit of small packages, such as setuptools, so a large one is read only if it is
/// here.
void read_vendored(const Lock& lock, SbomDetails& details, const Context& context) {
  constexpr std::uint64_t largest_to_fetch = 16'000'000;
  std::vector<LockedPackage> small = lock.packages;
  std::erase_if(small,
                [](const LockedPackage& package) { return package.size > largest_to_fetch; });
  const std::string cause = cause_of_failure([&] { fetch_wheels(lock, small, context); });
  Strings unread;
  for (const LockedPackage& package : lock.packages) {
    const std::string failure = cause_of_failure([&] {
      const Wheel wheel(context.cache().wheel(package.sha256), package.name);
      for (const WheelFile& file : wheel.files()) {
        if (is_python_metadata(file.path) && !file.is_folder() &&
            !file.path.starts_with(wheel.dist_info())) {
          add_release(wheel.zip().read(*file.member), details.vendored[package.name]);
        }
      }
    });
    if (!failure.empty()) {
      unread.push_back(package.name);
    }
  }
  note_lack("vendored packages, if any,", unread, cause, context.findings);
}

void add_python_of_base(const Lock& lock, const SystemDescription& system, SbomDetails& details) {
  const ImageEnvironment* inherited = lock.parent_environment();
  const Strings hidden = inherited != nullptr ? inherited->removed : Strings{paths::venv};
  for (const auto& [path, text] : system.python_metadata) {
    const std::string as_folder = path + "/";
    if (std::ranges::none_of(
            hidden, [&](const std::string& each) { return as_folder.starts_with(each + "/"); })) {
      add_release(text, path.starts_with("/usr/lib/") && !lock.system.empty() ? details.of_debian
                                                                              : details.of_base);
    }
  }
}

void read_wheels(const Lock& lock, SbomDetails& details, const Context& context) {
  std::string cause = cause_of_failure([&] { fetch_metadata(lock, context); });
  cause += cause_of_failure([&] { details.metadata = cached_metadata(lock, context.cache()); });
  Strings unread;
  for (const LockedPackage& package : lock.packages) {
    if (details.metadata.contains(package.name)) {
      details.dependencies[package.name];
    } else {
      unread.push_back(package.name);
    }
  }
  for (const auto& [name, dependents] : find_dependents(lock, details.metadata)) {
    for (const Dependency& dependent : dependents) {
      details.dependencies[dependent.path.empty() ? "" : dependent.path.back()].insert(name);
    }
  }
  note_lack("licences and dependencies", unread, cause, context.findings);
}

void read_system(Lock& lock, const std::optional<Base>& built, SbomDetails& details,
                 const Context& context) {
  SystemDescription system;
  const std::string cause = cause_of_failure([&] {
    if (!built && !lock.glibc_of_base()) {
      return;
    }
    Base base = built ? *built : fetch_debian_files(lock, context.engine, context.cache());
    std::ranges::copy(fetch_conda_layers(lock, context), std::back_inserter(base.layers));
    system =
        describe_system(base, built ? DebianPackages() : with_files(lock.system), context.cache());
  });
  details.distribution = lock.distribution().id.empty() ? system.distribution : lock.distribution();
  add_python_of_base(lock, system, details);
  details.debian_licences = system.licences;
  Strings unread;
  Strings sourceless;
  for (auto& [name, package] : lock.system) {
    if (package.source.empty() && system.installed[name].version == package.version) {
      package = system.installed[name];
    }
    if (package.source.empty()) {
      sourceless.push_back(name);
    } else if (!system.licences.contains(name)) {
      unread.push_back(name);
    }
  }
  note_lack("licences", unread, cause, context.findings);
  if (lock.system.empty()) {
    context.findings.push_back(
        {"export-incomplete", Severity::warning, "",
         "the SBOM lacks the base's own packages, so a scanner will find no fault in them",
         lock.base ? "the base is not a Debian system, so scan the image itself"
                   : "lock where the base can be read"});
  } else if (!sourceless.empty() || details.distribution.id.empty()) {
    context.findings.push_back(
        {"export-incomplete", Severity::warning, "",
         "the SBOM lacks the system or its source packages, so a scanner will miss advisories" +
             cause,
         "`stackpin lock STACK --upgrade-system` records them"});
  }
}

}  // namespace

std::string make_sbom(Lock lock, const std::optional<Base>& built, const Context& context) {
  const PhaseTimer timer(context.timings, "sbom");
  SbomDetails details;
  read_vendored(lock, details, context);
  read_wheels(lock, details, context);
  read_system(lock, built, details, context);
  return export_cyclonedx(lock, details);
}

}  // namespace stackpin
