#include "image/base_fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "audit/audit.hpp"
#include "audit/package_set.hpp"
#include "audit/scanner.hpp"
#include "base/base_facts.hpp"
#include "fetch/fetch.hpp"
#include "formats/json.hpp"
#include "layers/environment.hpp"

namespace stackpin {
namespace {

constexpr const char* lock_for_it = "make it the stack file's `base`, and lock";

/// Findings in locks and in the cache have lost their remedies.
bool is_among(const std::vector<Finding>& findings, Finding finding) {
  return std::ranges::any_of(findings, [&](const Finding& known) {
    finding.remedies = known.remedies;
    finding.system_needs = known.system_needs;
    finding.wheel_at_fault = known.wheel_at_fault;
    return known == finding;
  });
}

void report_what_is_new(const Audit& before, const Audit& now, const Lock& installed,
                        std::vector<Finding>& findings) {
  std::optional<Finding> first_error;
  for (const Finding& finding : now.findings) {
    if (!is_among(before.findings, finding) && finding.code != "unused-waiver") {
      findings.push_back(finding);
      if (!first_error && finding.severity == Severity::error) {
        first_error = finding;
      }
    }
  }
  if (first_error) {
    throw Error(Exit::no,
                fmt::format("the lock does not fit the base {}\n{}", installed.stack.base,
                            first_error->message),
                lock_for_it);
  }
}

std::vector<Finding> linkage_of(const Lock& lock, const Context& context) {
  const System system = System::of(lock);
  const Cache& cache = context.cache();
  std::string inputs = fmt::format("linkage 2 {} {} {}{}{}", facts_version, lock.stack.python.str(),
                                   lock.base ? lock.base->id : join(lock.stack.system, " "),
                                   format_versions(versions_of(lock.system)),
                                   format_versions(lock.conda_versions()));
  for (const LockedPackage& package : lock.packages) {
    inputs += "\n" + package.sha256;
  }
  std::vector<Finding> findings;
  try {
    std::ranges::transform(OrderedJson::parse(cache.read_record(inputs).value_or("")),
                           std::back_inserter(findings), finding_from_json);
    return findings;
  } catch (const std::exception&) {
    findings.clear();  // A damaged record is only a miss.
  }
  const Scanner scanner = {cache, context.timings, locator_of(lock, cache)};
  std::vector<LockedPackage> packages = lock.packages;
  findings = check_set(scanner.scan(packages), system, lock.stack.python, cache).findings;
  OrderedJson record = OrderedJson::array();
  std::ranges::transform(findings, std::back_inserter(record), finding_to_json);
  cache.write_record(inputs, record.dump(-1, ' ', false, OrderedJson::error_handler_t::replace));
  return findings;
}

}  // namespace

void check_runtimes_of_base(const Lock& lock, const Lock& installed,
                            std::vector<Finding>& findings) {
  const std::string& name = installed.stack.base;
  if (ImagePython::of(installed).program.empty()) {
    throw Error(Exit::no,
                fmt::format("the base {} has no Python {}", name, lock.stack.python.str()),
                fmt::format("{}: Python then comes from conda-forge", lock_for_it));
  }
  const bool is_unjudged = !lock.has_facts() || !lock.conda.empty();
  if (is_unjudged && installed.glibc < lock.glibc) {
    throw Error(Exit::no,
                fmt::format("the base {} has glibc {}, and the lock was made for {}", name,
                            installed.glibc.str(), lock.glibc.str()),
                lock_for_it);
  }
  report_what_is_new(
      audit_packages(lock.packages, {}, AuditTarget::of(lock)),
      audit_packages(lock.packages,
                     {.findings = hidden_by_the_image(installed.base.value_or(BaseFacts()))},
                     AuditTarget::of(installed)),
      installed, findings);
}

void check_linkage_on_base(const Lock& lock, const Lock& installed, const Context& context) {
  // Whoever locked with --no-audit chose not to have the wheels read.
  if (!lock.audit) {
    return;
  }
  const AuditTarget target = {.waivers = lock.stack.waivers};
  report_what_is_new(audit_packages({}, *lock.audit, target),
                     audit_packages({}, {.findings = linkage_of(installed, context)}, target),
                     installed, context.findings);
}

}  // namespace stackpin
