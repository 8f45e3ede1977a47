#include "workflow/audit.hpp"

#include <algorithm>

#include "workflow/cells.hpp"
#include "workflow/import_trial.hpp"

namespace stackpin {
namespace {

/// Looks for the engine before anything is downloaded.
std::unique_ptr<ImportSandbox> sandbox_if_asked(const AuditOptions& options,
                                                const Context& context) {
  return options.imports ? std::make_unique<ImportSandbox>(context) : nullptr;
}

void audit_subject(AuditSubject subject, ImportSandbox* sandbox, Report& report) {
  if (sandbox != nullptr) {
    std::ranges::move(try_imports(subject, *sandbox, report.timings),
                      std::back_inserter(subject.of_set.findings));
  }
  const PhaseTimer timer(report.timings, "audit");
  const Audit audit = audit_packages(subject.packages, subject.of_set, subject.target);
  report.findings = audit.findings;
  AuditResult result = {.target = {subject.target.gpus, subject.target.driver},
                        .grid = audit.grid,
                        .oldest_driver = audit.oldest_driver,
                        .oldest_working_driver = audit.oldest_working_driver,
                        .architectures = subject.architectures,
                        .packages = versions_of(subject.packages)};
  result.packages.merge(versions_of(subject.target.installed));
  std::ranges::copy_if(subject.packages, std::back_inserter(result.wheels),
                       [](const LockedPackage& package) { return !package.sha256.empty(); });
  report.result = std::move(result);
}

}  // namespace

void audit_input(const std::string& input, const AuditOptions& options, Report& report,
                 const Context& context) {
  const auto sandbox = sandbox_if_asked(options, context);
  audit_subject(read_audit_input(input, options, context), sandbox.get(), report);
}

void audit_cells(const std::vector<StackSource>& cells, const AuditOptions& options, Report& report,
                 const Context& context) {
  const auto sandbox = sandbox_if_asked(options, context);
  for_each_cell(cells, report, context,
                [&](const StackSource& source, Report& part, const Context& of_cell) {
                  audit_subject(read_audit_input(source, options, of_cell), sandbox.get(), part);
                });
}

}  // namespace stackpin
