#include "audit/import_errors.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/rules.hpp"

namespace stackpin {
namespace {

Finding describe_failure(const TracedFailure& failure, const std::vector<PackageFacts>& packages) {
  const auto find = [&](const std::string& name) {
    const auto found = std::ranges::find(packages, name, &PackageFacts::name);
    return found != packages.end() && !name.empty() ? &*found : nullptr;
  };
  const PackageFacts* provider = find(failure.provider);
  const PackageFacts* owner = find(failure.owner);
  const PackageFacts* package = find(failure.package);
  Finding finding = {.code = "import-error",
                     .severity = failure.is_fatal ? Severity::error : Severity::warning,
                     .package = failure.package};
  std::string cause = fmt::format("imports {}, which no package has", failure.what);
  finding.hint = fmt::format("add the package that has {}", failure.what);
  if (const auto known = rules().package_of_module.find(failure.what);
      known != rules().package_of_module.end()) {
    finding.remedies = {known->second};
    finding.hint = "add " + known->second;
  } else if (provider != nullptr && failure.kind == "protobuf") {
    cause = fmt::format("was generated for protobuf{}, and {} is installed", failure.what,
                        provider->version);
    finding.remedies = {"protobuf" + failure.what};
    finding.hint = "change the pin to protobuf" + failure.what;
  } else if (provider != nullptr) {
    cause = fmt::format("imports {}, which {} does not have", failure.what, provider->title());
    finding.remedies = {provider->name + "<" + split(provider->version, '+').at(0)};
    finding.hint = fmt::format("use a version of {} that has it", provider->name);
  }
  if (owner != nullptr && owner != provider) {
    finding.remedies.push_back(owner->name + "!=" + owner->version);
    finding.hint += ", or use another " + owner->name;
  }
  finding.message =
      fmt::format("{}: {} fails: {}:{} {}", package != nullptr ? package->title() : failure.package,
                  failure.lost, failure.file, failure.line, cause);
  return finding;
}

}  // namespace

void check_imports(const std::vector<PackageFacts>& packages, const ImportTrace& trace,
                   std::vector<Finding>& findings) {
  for (const TracedFailure& failure : trace.failures) {
    findings.push_back(describe_failure(failure, packages));
  }
  if (!trace.error.empty()) {
    findings.push_back({"unknown", Severity::warning, "",
                        "the packages' imports were not followed: " + trace.error,
                        "put Python 3.9 or later on PATH, as python3"});
  }
  if (!trace.unparsed.empty()) {
    findings.push_back({"unknown", Severity::note, "",
                        fmt::format("this machine's python3 cannot parse {}, so its imports were "
                                    "not followed",
                                    join_some(trace.unparsed, 2)),
                        "put a python3 as new as the packages' first on PATH"});
  }
}

}  // namespace stackpin
