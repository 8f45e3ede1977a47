#pragma once

#include <optional>
#include <string>
#include <vector>

#include "audit/audit.hpp"
#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "model/support.hpp"

namespace stackpin {

struct AuditOptions {
  /// These replace what a stack, a lock or an image says of its target.
  std::vector<Gpu> gpus;
  std::optional<std::string> driver;
  std::optional<Version> glibc;

  /// These apply where requirements are resolved.
  std::optional<Version> python;
  std::optional<Platform> platform;
  std::optional<std::string> as_of;
  bool no_dependencies = false;

  bool discard_wheels = false;
  /// Also really imports the packages, which runs their code.
  bool imports = false;
};

/// What an INPUT turned out to hold.
struct AuditSubject {
  /// Each with its facts. Only wheels from an index have a file and a hash.
  std::vector<LockedPackage> packages;
  LockAudit of_set;
  AuditTarget target;
  /// For a lone wheel or library: how many images of each architecture each library has.
  std::optional<ArchitectureCounts> architectures;

  /// Where the packages can be run, which is at most one of these. The lock leaves out those that
  /// have no wheel, and the image is spelled as a stack's `base` is.
  std::optional<Lock> lock;
  std::string image;
  fs::path environment;
  /// The lock was made for this audit alone, so no Debian package was added for its wheels.
  bool is_provisional = false;
};

AuditSubject read_audit_input(const StackSource& source, const AuditOptions& options,
                              const Context& context);

/// Reads a stack, lock, requirements file, wheel, library, environment or image.
AuditSubject read_audit_input(const std::string& input, const AuditOptions& options,
                              const Context& context);

/// For a project's folder, the file in it that tells what is installed. Any other input stays.
std::string file_of_folder(const std::string& input);

}  // namespace stackpin
