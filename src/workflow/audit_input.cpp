#include "workflow/audit_input.hpp"

#include <fmt/core.h>

#include "formats/readers.hpp"
#include "inventory/installed.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "workflow/audit_binaries.hpp"
#include "workflow/audit_pins.hpp"

namespace stackpin {
namespace {

/// --no-deps is allowed, since it asks for what happens anyway.
void refuse_resolver_options(const std::string& input, const AuditOptions& options) {
  if (options.python || options.as_of) {
    throw Error(
        Exit::bad_input,
        fmt::format("--python and --as-of choose wheels, and those of {} are already chosen",
                    input),
        "leave them out, or audit a stack or requirements file");
  }
}

AuditSubject read_by_kind(const std::string& input, const AuditOptions& options,
                          const Context& context) {
  if (StackSource::is_named_by(input)) {
    return subject_of_stack(StackSource::open(input), options, context);
  }
  const bool is_text = fs::exists(input) && !fs::is_directory(input) &&
                       (!fs::is_regular_file(input) || !is_binary_input(input));
  if (is_project_file(input) || (is_text && !has_extension(input, ".json"))) {
    return subject_of_project(input, options, context);
  }
  refuse_resolver_options(input, options);
  if (is_text) {
    return subject_of_lock(input, options, context);
  }
  const PhaseTimer timer(context.timings, "scan");
  return subject_of_binaries(input, options, context);
}

AuditSubject with_options(AuditSubject subject, const AuditOptions& options) {
  if (!options.gpus.empty()) {
    subject.target.gpus = options.gpus;
  }
  if (options.driver) {
    subject.target.driver = options.driver;
  }
  if (options.glibc) {
    subject.target.assume_glibc(*options.glibc);
  }
  return subject;
}

}  // namespace

AuditSubject read_audit_input(const StackSource& source, const AuditOptions& options,
                              const Context& context) {
  return with_options(subject_of_stack(source, options, context), options);
}

AuditSubject read_audit_input(const std::string& input, const AuditOptions& options,
                              const Context& context) {
  return with_options(read_by_kind(input, options, context), options);
}

std::string file_of_folder(const std::string& input) {
  const fs::path folder = split_project_argument(input).path;
  if (!fs::is_directory(folder) || fs::exists(folder / "oci-layout") ||
      has_installed_packages(folder)) {
    return input;
  }
  const bool has_stack = folder == input && fs::is_regular_file(folder / "stack.toml") &&
                         fs::is_regular_file(folder / "stack.lock.json");
  const auto file =
      has_stack ? (folder / "stack.toml").lexically_normal().string() : find_project_file(input);
  if (file) {
    say("found " + *file);
  }
  return file.value_or(input);
}

}  // namespace stackpin
