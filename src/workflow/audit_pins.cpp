#include "workflow/audit_pins.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/package_set.hpp"
#include "audit/scanner.hpp"
#include "audit/summary.hpp"
#include "fetch/fetch.hpp"
#include "formats/matrix_lock.hpp"
#include "formats/requirements_file.hpp"
#include "resolve/locker.hpp"
#include "resolve/parent_image.hpp"
#include "sources/fetch_sources.hpp"
#include "util/console.hpp"
#include "workflow/import_sandbox.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

/// Moves out the packages that are only source code, and so have no file to scan.
std::vector<LockedPackage> take_unbuilt(std::vector<LockedPackage>& packages) {
  const auto rest = std::ranges::stable_partition(
      packages, [](const LockedPackage& package) { return !package.file.empty(); });
  std::vector<LockedPackage> unbuilt(rest.begin(), rest.end());
  packages.erase(rest.begin(), rest.end());
  return unbuilt;
}

class PinReader {
 public:
  PinReader(const AuditOptions& options, const Context& context)
      : m_options(options), m_context(context.with_findings(m_judged_later)) {}

  AuditSubject from_lock_file(const std::string& path) {
    const CellLocks locks = read_cell_locks(read_user_text(path, Author::program), path);
    if (locks.size() != 1) {
      throw Error(Exit::bad_input, path + " is the lock of a matrix",
                  "audit its stack file, which takes --cell");
    }
    return from_platform_of(locks.begin()->second);
  }

  AuditSubject from_stack(const StackSource& source) {
    std::optional<LockFile> lock = source.read_lock();
    const Platform platform = m_options.platform.value_or(source.stack.platform);
    if (m_options.python || m_options.as_of || m_options.no_dependencies ||
        (platform != source.stack.platform &&
         std::ranges::count(source.stack.more_platforms, platform) == 0)) {
      lock = resolve(source, std::nullopt);
    } else if (!lock || !drift(*lock, source.stack).empty() ||
               (source.parent && !check_lock(source, lock).empty())) {
      warn(
          fmt::format("{} has no lock that matches it, so this audits versions that were not "
                      "chosen for its target",
                      source.argument));
      lock = resolve(source, lock);
    }
    AuditSubject subject = from_platform_of(*lock);
    for (const std::string& change :
         changed_local_files(lock->first(), source.stack.folder, AbsentFile::is_unchanged)) {
      subject.of_set.findings.push_back(
          {"unknown", Severity::warning, "", change + ", and was not read again",
           fmt::format("run `stackpin lock {}`", source.file_argument())});
    }
    return subject;
  }

  AuditSubject from_requirements(const std::string& path) {
    const RequirementsFile file = read_requirements_file(path, "");
    StackSource source;
    source.stack = {.name = path,
                    .python = m_options.python ? *m_options.python : file.python(),
                    .base = "python",
                    .packages = file.requirements,
                    .constraints = file.constraints,
                    .indexes = file.indexes};
    const Lock lock = resolve(source, std::nullopt).first();
    return from_lock(lock, {.knowledge = System::Knowledge::no_cuda,
                            .machine = std::string(lock.stack.platform.machine)});
  }

 private:
  AuditSubject from_platform_of(const LockFile& file) {
    const Lock& lock = file.for_platform(m_options.platform);
    if (file.edited) {
      say("the lock was edited or merged, so its wheels are read again; `lock` mends it");
    }
    AuditSubject subject = from_lock(lock, System::of(lock));
    if (file.platforms.size() > 1 && !m_options.platform) {
      subject.of_set.findings.push_back(
          {"unknown", Severity::warning, "",
           fmt::format("only {} was audited, and not {}", lock.stack.platform.name,
                       file.platforms[1].stack.platform.name),
           "audit each with --platform"});
    }
    return subject;
  }

  AuditSubject from_lock(Lock lock, const System& system) {
    const std::vector<LockedPackage> unbuilt = take_unbuilt(lock.packages);
    if (!lock.has_facts()) {
      fetch_sources(lock, false, m_context);
      const Scanner scanner = {
          m_context.cache(), m_context.timings,
          [&](const std::vector<LockedPackage>& wheels) { fetch_wheels(lock, wheels, m_context); },
          m_options.discard_wheels};
      std::vector<PackageFacts> facts = scanner.scan(lock.packages);
      for (const LockedPackage& package : unbuilt) {
        facts.push_back({.name = package.name, .version = package.version});
      }
      std::ranges::stable_sort(facts, {}, &PackageFacts::name);
      const Cache& cache = m_context.cache();
      lock.audit =
          lock.parent_environment() == nullptr
              ? check_set(facts, system, lock.stack.python, cache)
              : check_set_over(read_parent_image(lock, m_context).packages, facts, lock, cache);
    }
    AuditSubject subject = {lock.packages, lock.audit.value_or(LockAudit()), AuditTarget::of(lock)};
    std::ranges::copy(unbuilt, std::back_inserter(subject.packages));
    if (subject.of_set.version < facts_version) {
      subject.of_set.findings.push_back(
          {"unknown", Severity::note, "",
           "an older stackpin wrote this lock, so imports and compilers were not audited",
           "run `stackpin lock`, which keeps the pins that pass"});
    }
    subject.lock = std::move(lock);
    subject.is_provisional = m_has_resolved;
    return subject;
  }

  /// What plain uv would install, with no regard for the hardware.
  LockFile resolve(const StackSource& source, const std::optional<LockFile>& previous) {
    m_has_resolved = true;
    Stack stack = source.stack;
    if (m_options.python && *m_options.python != stack.python) {
      if (!stack.extends.empty()) {
        throw Error(Exit::bad_input, "its Python is that of " + stack.extends,
                    "leave out --python");
      }
      stack.python = *m_options.python;
      stack.base = "python";
      stack.conda.clear();
    }
    stack = stack.for_platform(m_options.platform.value_or(stack.platform));
    stack.glibc = m_options.glibc ? m_options.glibc : stack.glibc;
    return make_lock(stack, previous,
                     with_parent({.as_of = m_options.as_of,
                                  .no_audit = true,
                                  .no_dependencies = m_options.no_dependencies,
                                  .leave_base_unread = !m_options.imports || names_no_base({stack}),
                                  .builds_sources = false},
                                 source),
                     m_context);
  }

  const AuditOptions& m_options;
  /// What resolving and fetching have to say, the audit says again for its own target.
  std::vector<Finding> m_judged_later;
  Context m_context;
  bool m_has_resolved = false;
};

}  // namespace

AuditSubject subject_of_stack(const StackSource& source, const AuditOptions& options,
                              const Context& context) {
  return PinReader(options, context).from_stack(source);
}

AuditSubject subject_of_lock(const std::string& path, const AuditOptions& options,
                             const Context& context) {
  return PinReader(options, context).from_lock_file(path);
}

AuditSubject subject_of_requirements(const std::string& path, const AuditOptions& options,
                                     const Context& context) {
  return PinReader(options, context).from_requirements(path);
}

}  // namespace stackpin
