#include "workflow/export.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "export/python_locks.hpp"
#include "sources/build_plan.hpp"
#include "util/console.hpp"
#include "util/temporary.hpp"
#include "workflow/locking.hpp"
#include "workflow/sbom.hpp"

namespace stackpin {
namespace {

ExportFormat export_format(const ExportRequest& request) {
  if (request.format != ExportFormat::by_file_name) {
    return request.format;
  }
  if (has_extension(request.output, ".json")) {
    return ExportFormat::cyclonedx;
  }
  return has_extension(request.output, ".toml") ? ExportFormat::pylock : ExportFormat::requirements;
}

std::string format_export(const Lock& lock, ExportFormat format, const fs::path& folder,
                          const Context& context) {
  if (format == ExportFormat::cyclonedx) {
    return make_sbom(lock, std::nullopt, context);
  }
  std::vector<Finding>& findings = context.findings;
  for (const LockedPackage& package : lock.packages) {
    const auto settings = lock.stack.sources.find(package.name);
    if (package.source &&
        (was_built_for_gpus(*package.source) ||
         (settings != lock.stack.sources.end() && settings->second.shapes_the_build()))) {
      findings.push_back(
          {"not-kept", Severity::warning, package.name,
           fmt::format("an installer will build {} without the stack's settings", package.name),
           "`stackpin venv` installs the wheel that was built"});
    }
  }
  if (format == ExportFormat::requirements && !lock.stack.dependency_overrides.empty()) {
    findings.push_back({"not-kept", Severity::warning, "",
                        "a requirements file has no overrides, so its pins may seem to conflict",
                        "install it with --no-deps"});
  }
  return format == ExportFormat::pylock ? export_pylock(lock, folder)
                                        : export_requirements(lock, folder, findings);
}

}  // namespace

void refuse_own_file(const StackSource& source, const std::string& output) {
  std::vector<fs::path> inputs = source.requirements_files;
  for (const fs::path& file : source.requirements_files) {
    inputs.push_back(file.parent_path() / "pyproject.toml");
  }
  inputs.insert(inputs.end(), {source.file_argument(), source.lock_path});
  if (std::error_code absent; std::ranges::any_of(
          inputs, [&](const fs::path& input) { return fs::equivalent(output, input, absent); })) {
    throw Error(Exit::bad_input, output + " is the stack's own file", "choose another with -o");
  }
}

void export_lock(const ExportRequest& request, Report& report, const Context& context) {
  const std::string& output = request.output;
  const StackSource source = StackSource::open(request.stack);
  refuse_own_file(source, output);
  const Lock lock = current_lock(source, context).for_platform(request.platform);
  const fs::path folder = fs::path(output).parent_path();
  const std::string text = format_export(lock, export_format(request), folder, context);
  ExportResult& result = report.result.emplace<ExportResult>();
  result.packages = lock.versions();
  if (output.empty()) {
    // Standard output then has the document alone.
    for (const Finding& finding : report.findings) {
      warn(finding.message);
    }
  } else {
    make_folders(folder);
    write_file(output, text);
  }
  result.document = {text, output};
}

}  // namespace stackpin
