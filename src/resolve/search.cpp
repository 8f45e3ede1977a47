#include "resolve/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <set>
#include <utility>

#include "audit/audit.hpp"
#include "audit/coverage.hpp"
#include "audit/scanner.hpp"
#include "audit/shipped_facts.hpp"
#include "python/requirement.hpp"
#include "util/console.hpp"
#include "util/error.hpp"

namespace stackpin {
namespace {

constexpr int most_rounds = 100;
// Each can be gigabytes. A trial or a build counts as one, since it loads as much.
constexpr int most_rounds_with_downloads = 8;

using Remedies = std::set<std::string>;

class Search {
 public:
  Search(const Lock& lock, const Lock& previous, Candidates& candidates, SystemMender& mender,
         const SetTrial& trial, const Context& context)
      : m_lock(lock),
        m_wheels(lock),
        m_previous(previous),
        m_candidates(candidates),
        m_mender(mender),
        m_trial(trial),
        m_findings(context.findings),
        m_target(AuditTarget::of(lock)),
        m_scanner{.cache = context.cache(),
                  .timings = context.timings,
                  .locate = std::bind_front(&Candidates::locate, &candidates),
                  .download = [this](const WheelDownloads& wheels, const Cache& cache) {
                    if (!wheels.files.empty()) {
                      m_rounds_with_downloads.insert(m_round);
                    }
                    download_wheels(wheels, cache);
                  }} {
    for (const std::string& text : lock.stack.packages) {
      m_asked_for.insert(Requirement::parse(text).name);
    }
    if (previous.has_current_facts()) {
      for (const LockedPackage& package : previous.packages) {
        m_known[package.sha256] = package.facts;
      }
    }
  }

  Lock run() {
    const std::vector<Finding> impossible = audit_packages({}, {}, m_target).errors();
    if (!impossible.empty()) {
      m_newest_errors = impossible;
    } else if (find_set()) {
      std::ranges::copy(audit_with_trial().findings, std::back_inserter(m_findings));
      return m_wheels;
    }
    std::ranges::copy(m_newest_errors, std::back_inserter(m_findings));
    const std::string target = m_lock.stack.target ? " on " + m_lock.stack.target->describe() : "";
    throw Error(
        Exit::no,
        fmt::format("{} runs{}\n{}",
                    is_exhausted() ? "none of the sets that were tried" : "no set of versions",
                    target, m_newest_errors.at(0).message),
        what_to_change());
  }

 private:
  [[nodiscard]] Audit audit() const {
    return audit_packages(m_wheels.packages, m_wheels.audit.value_or(best_case()), m_target);
  }

  /// Until the whole set has been read, no wheel is ruled out that may turn out to be a fast path.
  [[nodiscard]] LockAudit best_case() const {
    LockAudit assumed;
    for (const LockedPackage& package : m_wheels.packages) {
      if (package.facts && is_for_one_generation(*package.facts)) {
        assumed.uses.fast_paths.insert(package.name);
      }
    }
    return assumed;
  }

  /// What a trial shows is reported, but stays out of the lock, which must not depend on it.
  Audit audit_with_trial() {
    LockAudit of_set = m_wheels.audit.value_or(LockAudit());
    if (m_trial) {
      Strings hashes;
      std::ranges::transform(m_wheels.packages, std::back_inserter(hashes), &LockedPackage::sha256);
      if (!m_trials.contains(hashes)) {
        m_rounds_with_downloads.insert(m_round);
        m_trials[hashes] = m_trial(m_wheels);
      }
      std::ranges::copy(m_trials[hashes], std::back_inserter(of_set.findings));
    }
    return audit_packages(m_wheels.packages, of_set, m_target);
  }

  [[nodiscard]] bool is_exhausted() const {
    return m_round >= most_rounds || m_rounds_with_downloads.size() >= most_rounds_with_downloads;
  }

  /// Leaves the set that it found in m_wheels. Breadth first, so that the fewest pins move.
  bool find_set() {
    m_untried = {{}};
    std::set<Remedies> tried;
    while (!m_untried.empty()) {
      const Remedies remedies = m_untried.front();
      m_untried.pop_front();
      if (tried.insert(remedies).second && explore(remedies)) {
        return true;
      }
    }
    return false;
  }

  bool explore(const Remedies& remedies) {
    while (!is_exhausted() && propose(remedies)) {
      std::vector<Finding> errors = judge();
      refuse_steps_back_to_the_cpu(errors);
      if (errors.empty() && m_trial) {
        errors = audit_with_trial().errors();
      }
      if (errors.empty()) {
        return true;
      }
      // The user knows the packages that they asked for, so those explain it best.
      std::ranges::stable_partition(
          errors, [&](const Finding& error) { return m_asked_for.contains(error.package); });
      if (m_newest_errors.empty()) {
        m_newest_errors = errors;
      }
      if (rule_out_wheels(errors)) {
        continue;
      }
      const auto mendable = std::ranges::find_if(
          errors, [](const Finding& error) { return !error.remedies.empty(); });
      if (mendable == errors.end()) {
        // This, and not what was passed over, is what the user must change.
        m_newest_errors = std::move(errors);
        return false;
      }
      pass_over(*mendable);
      for (const std::string& remedy : mendable->remedies) {
        m_untried.emplace_back(remedies).insert(remedy);
      }
      return false;
    }
    return false;
  }

  bool propose(const Remedies& remedies) {
    ++m_round;
    try {
      const std::size_t ordered = m_candidates.sources_ordered();
      m_wheels.packages = m_candidates.resolve({remedies.begin(), remedies.end()},
                                               {m_ruled_out.begin(), m_ruled_out.end()});
      if (m_candidates.sources_ordered() > ordered) {
        m_rounds_with_downloads.insert(m_round);
      }
      m_wheels.audit.reset();
      return true;
    } catch (const Error& error) {
      // At first the conflict is among the user's own requirements, and uv explains it best.
      if (error.status() != Exit::no || m_round == 1) {
        throw;
      }
      return false;
    }
  }

  std::vector<Finding> judge() {
    for (LockedPackage& package : m_wheels.packages) {
      if (m_known.contains(package.sha256)) {
        package.facts = m_known[package.sha256];
      } else if (shipped_facts().contains(package.sha256)) {
        package.facts = shipped_facts().at(package.sha256);
      }
    }
    const bool has_same_wheels =
        m_previous.has_current_facts() && m_wheels.packages == m_previous.packages;
    if (const auto as_before =
            has_same_wheels ? m_mender.without_new_audit(m_previous) : std::nullopt) {
      take_system_and_audit(*as_before);
      if (audit().errors().empty()) {
        return {};
      }
      m_wheels.audit.reset();
    }
    for (const bool only_asked_for : {true, false}) {
      if (auto errors = audit().errors(); !errors.empty()) {
        return errors;
      }
      scan_unknown_wheels(only_asked_for);
    }
    if (auto errors = audit().errors(); !errors.empty()) {
      return errors;
    }
    const std::vector<PackageFacts> facts = m_scanner.scan(m_wheels.packages);
    take_system_and_audit(m_mender.mend([&](const Lock& lock) {
      return check_set_over(m_candidates.held().installed, facts, lock, m_scanner.cache);
    }));
    return audit().errors();
  }

  void take_system_and_audit(const Lock& from) {
    m_wheels.system = from.system;
    m_wheels.added_system = from.added_system;
    m_wheels.audit = from.audit;
  }

  void scan_unknown_wheels(bool only_asked_for) {
    std::vector<LockedPackage> unknown;
    std::ranges::copy_if(
        m_wheels.packages, std::back_inserter(unknown), [&](const LockedPackage& package) {
          return !package.facts && (!only_asked_for || m_asked_for.contains(package.name));
        });
    static_cast<void>(m_scanner.scan(unknown));
    for (const LockedPackage& scanned : unknown) {
      m_known[scanned.sha256] = scanned.facts;
      *std::ranges::lower_bound(m_wheels.packages, scanned.name, {}, &LockedPackage::name) =
          scanned;
    }
  }

  /// A package's first releases are often placeholders, which have no error because they have no
  /// code.
  void refuse_steps_back_to_the_cpu(std::vector<Finding>& errors) {
    for (const LockedPackage& package : m_wheels.packages) {
      if (package.facts && !package.facts->gpu.empty()) {
        m_had_gpu_code.insert(package.name);
      } else if (package.facts && m_lock.stack.target && m_asked_for.contains(package.name) &&
                 m_had_gpu_code.contains(package.name)) {
        errors.push_back(
            {.code = "cpu-only",
             .package = package.name,
             .message = package.title() + " has no GPU code, unlike its later releases",
             .wheel_at_fault = true});
      }
    }
  }

  bool rule_out_wheels(const std::vector<Finding>& errors) {
    bool any = false;
    for (const Finding& error : errors) {
      const LockedPackage* package = find_package(m_wheels.packages, error.package);
      if (error.wheel_at_fault && package != nullptr) {
        if (!std::exchange(any, true)) {
          pass_over(error);
        }
        m_ruled_out.insert(package->name + "!=" + package->version);
      }
    }
    return any;
  }

  void pass_over(const Finding& error) {
    say("  looking further: " + error.message);
    const Finding note = {"passed-over", Severity::note, error.package, error.message};
    if (std::ranges::count(m_findings, note) == 0) {
      m_findings.push_back(note);
    }
  }

  [[nodiscard]] std::string what_to_change() const {
    std::string hint = m_newest_errors.at(0).hint;
    Strings pins;
    std::ranges::copy_if(m_lock.stack.packages, std::back_inserter(pins),
                         [](const std::string& text) {
                           const Requirement requirement = Requirement::parse(text);
                           return !requirement.specifiers.empty() || !requirement.extras.empty();
                         });
    for (const auto& [library, specifiers] : m_lock.stack.libraries) {
      pins.push_back(library + specifiers);
    }
    if (!m_lock.stack.extends.empty()) {
      hint += "\nthe pins of " + m_lock.stack.extends + " are held, but for those under `override`";
    }
    if (!m_lock.stack.pins.requirements.empty()) {
      hint += "\nthe versions in the followed lock are held, so change them with its own tool";
    }
    if (!pins.empty() && !m_newest_errors[0].package.empty()) {
      hint += "\nthe stack's pins are: " + join_some(pins, 8);
    }
    return hint + "\n[[waive]] in the stack file accepts a finding that does not matter to you";
  }

  const Lock& m_lock;
  /// The set that is being tried.
  Lock m_wheels;
  const Lock& m_previous;
  Candidates& m_candidates;
  SystemMender& m_mender;
  const SetTrial& m_trial;
  /// What each trial showed, by the wheels' hashes. Several remedies may lead to one set.
  std::map<Strings, std::vector<Finding>> m_trials;
  std::vector<Finding>& m_findings;
  AuditTarget m_target;
  Scanner m_scanner;
  std::set<std::string> m_asked_for;
  std::map<std::string, std::optional<WheelFacts>> m_known;
  std::set<std::string> m_ruled_out;
  std::deque<Remedies> m_untried;
  std::set<std::string> m_had_gpu_code;
  std::vector<Finding> m_newest_errors;
  int m_round = 0;
  std::set<int> m_rounds_with_downloads;
};

}  // namespace

Lock choose_for_target(const Lock& lock, const Lock& previous, Candidates& candidates,
                       SystemMender& mender, const SetTrial& trial, const Context& context) {
  return Search(lock, previous, candidates, mender, trial, context).run();
}

}  // namespace stackpin
