#include "workflow/audit_pins.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/package_set.hpp"
#include "audit/scanner.hpp"
#include "audit/summary.hpp"
#include "fetch/fetch.hpp"
#include "formats/matrix_lock.hpp"
#include "resolve/locker.hpp"
#include "resolve/parent_image.hpp"
#include "sources/fetch_sources.hpp"
#include "util/console.hpp"
#include "workflow/import_sandbox.hpp"
#include "workflow/locking.hpp"
#include "workflow/project_lock.hpp"

namespace stackpin {
namespace {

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

  AuditSubject from_project(const std::string& argument) {
    m_has_resolved = true;
    return from_lock(lock_of_project(argument, m_options, m_context));
  }

 private:
  AuditSubject from_platform_of(const LockFile& file) {
    const Lock& lock = file.for_platform(m_options.platform);
    if (file.edited) {
      say("the lock was edited or merged, so its wheels are read again; `lock` mends it");
    }
    AuditSubject subject = from_lock(lock);
    if (file.platforms.size() > 1 && !m_options.platform) {
      subject.of_set.findings.push_back(
          {"unknown", Severity::warning, "",
           fmt::format("only {} was audited, and not {}", lock.stack.platform.name,
                       file.platforms[1].stack.platform.name),
           "audit each with --platform"});
    }
    return subject;
  }

  AuditSubject from_lock(Lock lock) {
    if (!lock.has_facts()) {
      fetch_sources(lock, false, m_context);
      const Scanner scanner = {m_context.cache(), m_context.timings,
                               locator_of(lock, m_context.cache()), m_options.discard_wheels};
      const std::vector<PackageFacts> facts = scanner.scan(lock.packages);
      const Cache& cache = m_context.cache();
      lock.audit =
          lock.parent_environment() == nullptr
              ? check_set(facts, System::of(lock), lock.stack.python, cache)
              : check_set_over(read_parent_image(lock, m_context).packages, facts, lock, cache);
    }
    AuditSubject subject = {lock.packages, lock.audit.value_or(LockAudit()), AuditTarget::of(lock)};
    std::erase_if(lock.packages,
                  [](const LockedPackage& package) { return package.sha256.empty(); });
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

AuditSubject subject_of_project(const std::string& argument, const AuditOptions& options,
                                const Context& context) {
  return PinReader(options, context).from_project(argument);
}

}  // namespace stackpin
