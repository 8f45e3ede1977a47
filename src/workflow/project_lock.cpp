#include "workflow/project_lock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "audit/package_set.hpp"
#include "audit/scanner.hpp"
#include "audit/summary.hpp"
#include "fetch/fetch.hpp"
#include "formats/readers.hpp"
#include "resolve/locker.hpp"
#include "util/console.hpp"
#include "workflow/conda_audit.hpp"
#include "workflow/pinned_wheels.hpp"

namespace stackpin {
namespace {

class ProjectLocker {
 public:
  ProjectLocker(const std::string& argument, const AuditOptions& options, const Context& context)
      : m_argument(argument),
        m_options(options),
        m_context(context),
        m_project(
            read_project(argument, options.python, options.platform.value_or(linux_amd64), "")) {}

  Lock lock() {
    if (m_project.pins && m_options.as_of) {
      throw Error(
          Exit::bad_input,
          fmt::format("--as-of chooses wheels, and those of {} are already chosen", m_argument),
          "leave it out");
    }
    if (m_project.conda && m_options.imports) {
      throw Error(Exit::bad_input,
                  "--imports installs wheels, and " + m_argument + " has conda packages",
                  "make the environment, and audit its folder with --imports");
    }
    // A lock's installer takes the best wheel for a machine of today.
    Lock lock = {.stack = stack(), .glibc = m_options.glibc.value_or(Version{2, 41})};
    if (m_project.conda) {
      m_conda = read_conda_side(*m_project.conda, lock, m_options, m_context);
      lock.stack.python = m_conda.python.value_or(lock.stack.python);
    }
    std::vector<PackageFacts> facts =
        m_project.pins ? scan_pins(*m_project.pins, lock) : scan_resolved(lock);
    check(std::move(facts), lock);
    return lock;
  }

 private:
  [[nodiscard]] Stack stack() const {
    Stack stack = {.name = m_argument,
                   .python = m_project.python,
                   .base = "python",
                   .platform = m_options.platform.value_or(linux_amd64),
                   .glibc = m_options.glibc,
                   .packages = m_project.requirements,
                   .constraints = m_project.constraints,
                   .dependency_overrides = m_project.overrides,
                   .indexes = m_project.indexes};
    std::ranges::copy(m_project.uv_indexes, std::back_inserter(stack.indexes));
    for (const auto& [package, index] : m_project.package_indexes) {
      stack.sources[package].index = index;
    }
    return stack;
  }

  std::vector<PackageFacts> scan_pins(const std::vector<PinnedPackage>& pins, Lock& lock) const {
    say(fmt::format("reading {} for Python {} on {}", m_argument, lock.stack.python.str(),
                    lock.stack.platform.name));
    // With no project to tell what was asked for, it is all, as in a frozen requirements file.
    for (const PinnedPackage& pin :
         m_project.requirements.empty() ? pins : std::vector<PinnedPackage>()) {
      lock.stack.packages.push_back(pin.name);
    }
    PinnedWheels wheels(lock, m_context);
    lock.packages = wheels.choose(pins);
    const Scanner scanner = {
        .cache = m_context.cache(),
        .timings = m_context.timings,
        .locate = [&](const std::vector<LockedPackage>& missing) { return wheels.locate(missing); },
        .download = [&](const WheelDownloads& needed, const Cache&) { wheels.fetch(needed); }};
    std::vector<PackageFacts> facts = scanner.scan(lock.packages);
    if (m_options.discard_wheels) {
      wheels.discard_fetched();
    }
    return facts;
  }

  /// What plain uv would install, with no regard for the hardware.
  std::vector<PackageFacts> scan_resolved(Lock& lock) const {
    Stack stack = lock.stack;
    if (stack.packages.empty()) {
      return {};
    }
    // pip leaves alone what conda has installed, unless it is asked for by name.
    for (const PackageFacts& package : m_conda.facts) {
      const auto is_it = [&](const std::string& text) {
        return Requirement::parse(text).name == normalize_name(package.name);
      };
      if (is_alphanumeric(package.name[0]) && !contains(package.name, "+") &&
          std::ranges::none_of(stack.packages, is_it)) {
        stack.dependency_overrides.push_back(exclusion_of(package.name));
      }
    }
    lock = make_lock(stack, std::nullopt,
                     {.as_of = m_options.as_of,
                      .no_audit = true,
                      .no_dependencies = m_options.no_dependencies,
                      .leave_base_unread = true,
                      .builds_sources = false},
                     m_context)
               .first();
    return Scanner{m_context.cache(), m_context.timings, locator_of(lock, m_context.cache()),
                   m_options.discard_wheels}
        .scan(lock.packages);
  }

  /// conda's solver answers for how its own packages fit together, so only their hardware is
  /// judged.
  void check(std::vector<PackageFacts> facts, Lock& lock) {
    const System system = {
        .knowledge = m_conda.is_whole ? System::Knowledge::no_cuda : System::Knowledge::none,
        .has_other_modules = m_project.conda.has_value(),
        .machine = std::string(lock.stack.platform.machine)};
    std::erase_if(m_conda.facts,
                  [&](const PackageFacts& package) { return lock.find(package.name) != nullptr; });
    std::set<std::string> of_conda;
    for (const PackageFacts& package : m_conda.facts) {
      of_conda.insert(package.name);
      WheelFacts summary = summarize(package);
      // The environment has a libstdc++ of its own.
      summary.runtimes.erase("GLIBCXX");
      lock.packages.push_back({.name = package.name,
                               .version = package.version,
                               .file = package.name + ".conda",
                               .facts = summary});
      facts.push_back(package);
    }
    lock.conda = m_conda.pins;
    std::ranges::sort(lock.packages, {}, &LockedPackage::name);
    std::ranges::stable_sort(facts, {}, &PackageFacts::name);
    LockAudit audit = check_set(facts, system, lock.stack.python, m_context.cache());
    std::erase_if(audit.findings,
                  [&](const Finding& finding) { return of_conda.contains(finding.package); });
    std::ranges::copy(m_conda.findings, std::back_inserter(audit.findings));
    note_what_was_left(audit.findings);
    lock.audit = std::move(audit);
  }

  void note_what_was_left(std::vector<Finding>& findings) const {
    for (const std::string& sentence : m_project.unread) {
      findings.push_back({"unknown", Severity::warning, "",
                          fmt::format("{}: {}; that was not audited", m_argument, sentence),
                          m_project.conda ? "make the environment, and audit its folder"
                                          : "make the lock again with its own tool"});
    }
    for (const std::string& sentence :
         m_project.pins || m_project.conda ? Strings() : m_project.not_kept) {
      warn(fmt::format("{}: left out {}", m_argument, sentence));
    }
    if (!m_project.unselected.empty()) {
      const ProjectRequest request = split_project_argument(m_argument);
      findings.push_back(
          {"not-selected", Severity::note, "",
           fmt::format("{} also has {}", request.path.string(), join(m_project.unselected, ", ")),
           fmt::format("to audit one, name it in brackets: '{}[{}]'", request.path.string(),
                       m_project.unselected[0])});
    }
    if (const auto lock = format_of(m_argument).kind == ProjectFormat::Kind::pyproject
                              ? lock_beside()
                              : std::nullopt) {
      warn(fmt::format(
          "this audits the newest versions that fit; audit {} for those that are locked", *lock));
    }
  }

  /// Two locks beside it are no reason to refuse the file itself.
  [[nodiscard]] std::optional<std::string> lock_beside() const {
    try {
      return lock_of_pyproject(m_argument);
    } catch (const Error&) {
      return "one of its locks";
    }
  }

  const std::string& m_argument;
  const AuditOptions& m_options;
  const Context& m_context;
  Project m_project;
  CondaSide m_conda;
};

}  // namespace

Lock lock_of_project(const std::string& argument, const AuditOptions& options,
                     const Context& context) {
  // What resolving and fetching have to say, the audit says again for its own target.
  std::vector<Finding> judged_later;
  return ProjectLocker(argument, options, context.with_findings(judged_later)).lock();
}

}  // namespace stackpin
