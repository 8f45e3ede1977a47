#include "audit/pairs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/rules.hpp"
#include "python/python_version.hpp"

namespace stackpin {
namespace {

std::string fill_in(const std::string& pattern, const Version& version) {
  std::string text = replace_all(pattern, "{release}",
                                 Version{version.part(0), version.part(1), version.part(2)}.str());
  constexpr std::string_view minor = "{minor";
  if (const std::size_t start = text.find(minor); start != std::string::npos) {
    const long value =
        static_cast<long>(version.part(1)) + std::stol(text.substr(start + minor.size()));
    text.replace(start, text.find('}', start) + 1 - start, std::to_string(value));
  }
  return text;
}

bool applies(const Rules::Pair& rule, const std::vector<LockedPackage>& packages,
             const AuditTarget& target) {
  const auto is_named_gpu = [&](const Gpu& gpu) {
    return std::ranges::find(rule.gpus, gpu.capability.part(0)) != rule.gpus.end();
  };
  return std::ranges::any_of(packages,
                             [&](const LockedPackage& p) { return matches(rule.with, p.name); }) &&
         (rule.gpus.empty() || std::ranges::any_of(target.gpus, is_named_gpu));
}

/// `other` is null where the set has none.
void report_pair(const Rules::Pair& rule, const LockedPackage& package, const LockedPackage* other,
                 const std::string& wanted, std::vector<Finding>& findings) {
  const bool is_absent = other == nullptr;
  if (!is_absent && other->name == package.name) {
    findings.push_back(
        {.code = rule.code,
         .severity = rule.severity,
         .package = package.name,
         .message = fmt::format("{} is not {}: {}", package.title(), wanted, rule.why),
         .hint = fmt::format("use a build that is {}, with a newer CUDA if need be (source: {})",
                             wanted, rule.source),
         .remedies = {package.name + wanted, package.name + "!=" + package.version}});
    return;
  }
  const std::string requirement = (is_absent ? rule.other : other->name) + wanted;
  findings.push_back(
      {.code = is_absent ? "missing-library" : rule.code,
       .severity = rule.severity,
       .package = package.name,
       .message = fmt::format("{} needs {}, and {} is installed: {}", package.title(), requirement,
                              is_absent ? "none" : other->version, rule.why),
       .hint = fmt::format("change the pin to {}, or use another {} (source: {})", requirement,
                           package.name, rule.source),
       .remedies = {requirement, package.name + "!=" + package.version}});
}

void check_pair(const Rules::Pair& rule, const LockedPackage& package,
                const std::vector<LockedPackage>& packages, const AuditTarget& target,
                std::vector<Finding>& findings) {
  const std::string wanted = fill_in(rule.must_be, release_of(package.version));
  // A rule of a package's own version takes each such package in its turn.
  const bool is_of_itself = matches(rule.other, package.name);
  bool is_absent = true;
  for (const LockedPackage& other : packages) {
    if (is_of_itself ? &other == &package : matches(rule.other, other.name)) {
      is_absent = false;
      if (!other.version.empty() && !satisfies(other.version, wanted)) {
        report_pair(rule, package, &other, wanted, findings);
      }
    }
  }
  if (is_absent && rule.needed && target.is_whole_environment) {
    report_pair(rule, package, nullptr, wanted, findings);
  }
}

}  // namespace

void check_pairs(const std::vector<LockedPackage>& packages, const AuditTarget& target,
                 std::vector<Finding>& findings) {
  for (const Rules::Pair& rule : rules().pairs) {
    if (!applies(rule, packages, target)) {
      continue;
    }
    for (const LockedPackage& package : packages) {
      // A project that was not built has no version to judge.
      if (matches(rule.package, package.name) && !package.version.empty() &&
          satisfies(package.version, rule.versions)) {
        check_pair(rule, package, packages, target, findings);
      }
    }
  }
}

}  // namespace stackpin
